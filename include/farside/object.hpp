#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "farside/detail/direct.hpp"
#include "farside/limits.hpp"
#include "farside/node.hpp"
#include "farside/types.hpp"

namespace farside {

/// The identity of an object that spans nodes. Make it the first member of your own objects. Build
/// their regions from it, and name their inner objects with `part`.
///
/// Construction claims the name and returns when every participant has built the same kind of
/// object under it. It promises no ordering. Destruction does not wait, and frees the name.
class Object {
 public:
  /// `kind` spells out all that the participants must agree on: "Queue(capacity=64)".
  /// No `participants` means every node. This node must be one of them.
  Object(Node& node, std::string_view name, std::string kind, Peers participants = {},
         Where where = Where::current());
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object();

  [[nodiscard]] Node& node() const { return node_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& kind() const { return kind_; }

  /// In ascending order.
  [[nodiscard]] const Ranks& participants() const { return participants_; }

  /// The place of `rank` in `participants()`. Throws UsageError if it takes no part.
  [[nodiscard]] std::size_t index_of(Rank rank) const;

  /// The name of one of this object's parts: "name/part".
  [[nodiscard]] std::string part(std::string_view part) const;

  /// Marks the object as unusable, as when a thread has given up in the middle of its protocol.
  /// From then on, on every participant, a call that has to wait throws UsageError with `cause`.
  /// With an `argument`, only calls whose first argument equals it do.
  void poison(std::string_view cause, std::optional<Word> argument = {}) const noexcept;

  /// For the library.
  [[nodiscard]] const core::Ownership& ownership() const { return *ownership_; }

  /// For the library: 0, unless the checker runs this object's specification in its place.
  [[nodiscard]] Word abstract_identity() const { return abstract_identity_; }

 private:
  Node& node_;
  std::string name_;
  std::string kind_;
  Ranks participants_;
  std::unique_ptr<core::Ownership> ownership_;
  Word abstract_identity_ = 0;
};

/// Says that this thread is inside a method of an object, until the scope ends. Errors and traces
/// use it to speak of the user's call rather than of the object's insides. Open one in each public
/// method.
class Call {
 public:
  /// `method` must outlive the job, as a literal does. `where` is the method's caller. Arguments
  /// past `limits::kMaxCallArguments` are not recorded.
  Call(const Object& object, const char* method, Where where,
       std::initializer_list<Word> arguments = {});
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// Records the method's result and hands it back: `return call.returns(value);`.
  template <std::convertible_to<Word> T>
  T returns(T result) const;

  /// True if the method is to skip its body and call `spec::perform`. Never so in a real run.
  [[nodiscard]] bool is_abstract() const { return object_.abstract_identity() != 0; }

  /// This thread's innermost scope, or null.
  [[nodiscard]] static const Call* current() { return detail::this_thread.call; }

  [[nodiscard]] const Object& object() const { return object_; }
  [[nodiscard]] std::string_view method() const { return method_; }
  [[nodiscard]] std::span<const Word> arguments() const {
    return {arguments_.data(), argument_count_};
  }
  [[nodiscard]] std::optional<Word> result() const {
    return has_result_ ? std::optional(result_) : std::nullopt;
  }
  [[nodiscard]] Where where() const { return where_; }
  /// The scope around this one, or null.
  [[nodiscard]] const Call* outer() const { return outer_; }

  /// For the checker: asks to be told when this scope ends. False if it has asked before.
  bool follow() const { return !std::exchange(followed_, true); }

 private:
  void report_end() const noexcept;

  const Object& object_;
  const char* method_;
  Where where_;
  const Call* outer_;
  std::uint8_t argument_count_ = 0;
  mutable bool has_result_ = false;
  mutable bool followed_ = false;
  std::array<Word, limits::kMaxCallArguments> arguments_;
  mutable Word result_;
};

/// Private state of an object for each thread of its node, such as a lock's ticket. A thread may
/// inherit the state of one that has ended.
template <class T>
class PerThread {
 public:
  explicit PerThread(Node& node)
      : node_(node), states_(static_cast<std::size_t>(node.max_threads())) {}

  /// The calling thread's state.
  [[nodiscard]] T& mine() { return of(node_.thread_index()); }

  /// The state of the thread with this index, which must not be using it.
  [[nodiscard]] T& of(int thread) { return states_[static_cast<std::size_t>(thread)].state; }

 private:
  struct alignas(64) Padded {  // a cache line each
    T state{};
  };

  Node& node_;
  std::vector<Padded> states_;
};

}  // namespace farside

#include "farside/detail/call_inline.hpp"
