#pragma once

// The inline members of `Call`, which every method of every object runs.

#include "farside/object.hpp"

namespace farside {

inline Call::Call(const Object& object, const char* method, Where where,
                  std::initializer_list<Word> arguments)
    : object_(object), method_(method), where_(where), outer_(detail::this_thread.call) {
  for (const Word argument : arguments) {
    if (argument_count_ < arguments_.size()) arguments_[argument_count_++] = argument;
  }
  detail::this_thread.call = this;
}

inline Call::~Call() {
  if (followed_) [[unlikely]] {
    report_end();
  }
  detail::this_thread.call = outer_;
}

template <std::convertible_to<Word> T>
inline T Call::returns(T result) const {
  result_ = static_cast<Word>(result);
  has_result_ = true;
  return result;
}

}  // namespace farside
