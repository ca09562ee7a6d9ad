#pragma once

namespace dart {

/// Makes LibTorch take the CPU's tensors from malloc. Its own aligned requests never fit the block that a
/// tensor of the same size has just freed, which costs a fifth more memory.
void allocate_tensors_plainly();

}  // namespace dart
