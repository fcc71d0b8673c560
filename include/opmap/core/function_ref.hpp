#pragma once

#include <utility>

namespace opmap {

template <class Signature>
class FunctionRef;

/// A callable that is borrowed for one call. It takes a fraction of std::function's time to compile.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <class Callable>
  FunctionRef(const Callable& callable) : callable_(static_cast<const void*>(&callable)), call_(&call<Callable>) {}

  Result operator()(Parameters... arguments) const { return call_(callable_, std::forward<Parameters>(arguments)...); }

 private:
  template <class Callable>
  static Result call(const void* callable, Parameters... arguments) {
    return static_cast<Result>((*static_cast<const Callable*>(callable))(std::forward<Parameters>(arguments)...));
  }

  const void* callable_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace opmap
