// Package replay places a recorded list of GPU requests with the real scheduler, and
// measures how tightly each strategy packs them. The files are those of Alibaba's
// cluster-trace-gpu-v2023.
//
// A run submits the pods one at a time to an empty fleet. Nothing ends, and a pod that
// does not fit is dropped, so the fleet fills and what stays free is what the strategy
// wasted. Demand is the GPU that has been asked for so far, and allocation is the GPU
// that has been given. A report has one as a curve against the other.
//
// Runs share only the trace, which they do not change, so they go in parallel. Each
// depends only on its strategy and its seed.
//
// A scheduler could score well by overcommitting, so every run is audited by
// arithmetic that shares no code with it.
package replay
