#pragma once

/// Also compiles a function for AVX2, which is used where the CPU has it. Only for code whose results do not
/// depend on the width of a vector: no reordered floating-point sums. AVX2 alone brings no fused
/// multiply-add.
#if defined(__x86_64__) && !defined(__clang__)
#define DART_VECTORISED [[gnu::target_clones("avx2", "default")]]
#else
#define DART_VECTORISED
#endif
