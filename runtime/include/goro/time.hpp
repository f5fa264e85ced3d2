// The clock, and sleeping.
#pragma once

#include <chrono>
#include <type_traits>

namespace goro {

using TimePoint = std::chrono::steady_clock::time_point;

// The monotonic clock. Under synctest it is the virtual one.
TimePoint Now();

// Parks until Now() reaches `deadline`. Returns at once if it has.
void SleepUntil(TimePoint deadline);

namespace detail {

// Any std::chrono::duration as nanoseconds, rounded up and saturated. NaN counts as zero.
class Duration {
 public:
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> duration)  // NOLINT(*-explicit-*)
      : value_(Saturate(duration)) {}

  [[nodiscard]] constexpr std::chrono::nanoseconds value() const { return value_; }
  [[nodiscard]] constexpr bool positive() const { return value_.count() > 0; }

  // `start` plus this duration, saturated.
  [[nodiscard]] constexpr TimePoint After(TimePoint start) const {
    TimePoint::rep sum = 0;
    if (__builtin_add_overflow(start.time_since_epoch().count(), value_.count(), &sum)) {
      return positive() ? TimePoint::max() : TimePoint::min();
    }
    return TimePoint(std::chrono::nanoseconds(sum));
  }

 private:
  using Nanos = std::chrono::nanoseconds;

  template <class Rep, class Period>
  static constexpr Nanos Saturate(std::chrono::duration<Rep, Period> duration) {
    using Scale = std::ratio_divide<Period, std::nano>;
    if constexpr (std::is_integral_v<Rep> && Scale::den == 1) {
      Nanos::rep product = 0;
      if (!__builtin_mul_overflow(duration.count(), Scale::num, &product)) return Nanos(product);
      return duration.count() > 0 ? Nanos::max() : Nanos::min();
    } else {
      const std::chrono::duration<long double, std::nano> exact = duration;
      if (__builtin_isnan(exact.count())) return Nanos::zero();
      if (exact >= Nanos::max()) return Nanos::max();
      if (exact <= Nanos::min()) return Nanos::min();
      return std::chrono::ceil<Nanos>(exact);
    }
  }

  Nanos value_;
};

}  // namespace detail

// Parks for at least `duration`, which is any std::chrono::duration. Returns at once if it is not
// positive.
inline void Sleep(detail::Duration duration) {
  if (duration.positive()) SleepUntil(duration.After(Now()));
}

}  // namespace goro
