#pragma once

// The templates of rpc.hpp.

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "farside/objects/rpc.hpp"
#include "farside/region.hpp"

namespace farside {
namespace detail {

template <class T>
inline std::string message_name() {
  if constexpr (std::is_void_v<T>) {
    return "void";
  } else if constexpr (std::is_same_v<T, std::string>) {
    return "string";
  } else if constexpr (Plain<T>) {
    return "<" + type_name<T>() + ">";
  } else {
    return "vector" + message_name<typename T::value_type>();
  }
}

template <class... Signatures>
inline std::string signature_names() {
  return (
      (message_name<ReplyOf<Signatures>>() + "(" + message_name<RequestOf<Signatures>>() + "), ") +
      ...);
}

/// Declared for `decltype` alone.
template <class Result, class First, class... Rest>
std::remove_cvref_t<First> first_parameter(const std::function<Result(First, Rest...)>&);

/// False if the function takes a number of a type that cannot hold every Request.
template <class Function, class Request>
constexpr bool takes_whole() {
  if constexpr (std::is_arithmetic_v<Request> &&
                requires(Function function) { first_parameter(std::function(function)); }) {
    using Parameter = decltype(first_parameter(std::function(std::declval<Function>())));
    return requires(Request request) { Parameter{request}; };
  }
  return true;
}

}  // namespace detail

template <class Signature>
class RpcHandler {
  using Reply = detail::ReplyOf<Signature>;
  using Request = detail::Message<detail::RequestOf<Signature>>;
  using View = typename Request::View;

 public:
  template <class Function>
    requires(!std::is_same_v<Function, RpcHandler> && !std::is_same_v<Function, RpcOptions>)
  RpcHandler(Function function)  // NOLINT(google-explicit-constructor): a lambda is to convert
      : run_([handle = std::make_shared<Function>(std::move(function))](
                 const detail::Incoming& call) { run(*handle, call); }) {}

  /// For the library.
  detail::Handlers::value_type erased() && { return std::move(run_); }

 private:
  template <class Function>
  static void run(Function& handle, const detail::Incoming& call) {
    static_assert(detail::takes_whole<Function, detail::RequestOf<Signature>>(),
                  "a handler would narrow its request; pass handlers in their signatures' order");
    View request = Request::view(call.request);
    if constexpr (std::invocable<Function&, View>) {
      reply(call, [&]() -> decltype(auto) { return handle(request); });
    } else if constexpr (std::invocable<Function&, View, Responder<Reply>>) {
      handle(request, Responder<Reply>(call));
    } else {
      static_assert(std::invocable<Function&, View, Rank>,
                    "a handler takes its signature's request, with a string as a std::string_view "
                    "and a vector as a std::span<const T>, and then perhaps a Rank or a Responder");
      reply(call, [&]() -> decltype(auto) { return handle(request, call.id.caller); });
    }
  }

  template <class Compute>
  static void reply(const detail::Incoming& call, Compute compute) {
    if constexpr (std::is_void_v<Reply>) {
      compute();
      call.reply({});
    } else {
      static_assert(std::is_convertible_v<decltype(compute()), detail::MessageView<Reply>>,
                    "a handler returns its signature's reply; pass handlers in their order");
      call.reply(detail::Message<Reply>::encode(compute()));
    }
  }

  detail::Handlers::value_type run_;
};

template <class Reply>
Reply Future<Reply>::get(Where where) {
  return detail::Message<Reply>::decode(core_.take(where).bytes);
}

template <class Owner, class Signature>
detail::Request RpcProcedure<Owner, Signature>::encode(Rank server, Request request) const {
  return {server, Owner::template kNumberOf<Signature>,
          detail::Message<detail::RequestOf<Signature>>::encode(request)};
}

template <class Owner, class Signature>
auto RpcProcedure<Owner, Signature>::call(Rank server, Request request, Where where) -> Reply {
  return detail::Message<Reply>::decode(core().call(encode(server, request), where).bytes);
}

template <class Owner, class Signature>
auto RpcProcedure<Owner, Signature>::call_until(Deadline deadline, Rank server, Request request,
                                                Where where) -> MaybeReply {
  const Call call(core().object(), "call_until", where, {static_cast<Word>(server)});
  Future<Reply> future = post_until(deadline, server, request, where);
  if (!future || !future.wait_until(deadline, where)) return {};
  if constexpr (std::is_void_v<Reply>) {
    future.get(where);
    return true;
  } else {
    return future.get(where);
  }
}

template <class Owner, class Signature>
auto RpcProcedure<Owner, Signature>::post(Rank server, Request request, Where where)
    -> Future<Reply> {
  return Future<Reply>(core().post(encode(server, request), where));
}

template <class Owner, class Signature>
auto RpcProcedure<Owner, Signature>::post_until(Deadline deadline, Rank server, Request request,
                                                Where where) -> Future<Reply> {
  return Future<Reply>(core().post_until(deadline, encode(server, request), where));
}

template <class... Signatures>
Rpc<Signatures...>::Rpc(Node& node, std::string_view name, RpcHandler<Signatures>... handlers,
                        const RpcOptions& options, Where where)
    : core_(node, name, detail::signature_names<Signatures...>(), {std::move(handlers).erased()...},
            options, where) {}

template <class... Signatures>
Rpc<Signatures...>::Rpc(Node& node, std::string_view name, const RpcOptions& options, Where where)
    : core_(node, name, detail::signature_names<Signatures...>(), {}, options, where) {}

}  // namespace farside
