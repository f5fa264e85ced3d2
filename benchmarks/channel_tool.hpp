// `goro_bench channel`: the throughput and latency of one channel, in a shape that the user gives.
#pragma once

namespace bench {

// Takes main's arguments, of which the first is "channel", and returns its exit status.
int ChannelTool(int argc, char** argv);

}  // namespace bench
