// The workloads that more than one file runs, at different sizes.
#pragma once

#include <cstdint>

#include "workload.hpp"

namespace bench {

// Makes `n` round trips with a new goroutine, and returns `n`.
int64_t Rally(int n);

// A value goes round `size` goroutines.
Result Ring(int64_t size, int64_t laps);

// 3,200,000 values pass through one channel.
Result Flow(int senders, int receivers, int capacity);

// Starts `size` goroutines and waits for them, `batches` times.
Result Spawn(int64_t batches, int size);

}  // namespace bench
