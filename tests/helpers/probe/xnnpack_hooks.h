// Wrappers around XNNPACK's entry points, which label what each allocates. Linking them in is enough.
#pragma once

// Whether an operator that XNNPACK has deleted kept its weights here. Until then they look like its descriptors.
bool held_packed_weights(const void* address);

// Forgets the operators deleted so far, whose addresses may have been used again.
void forget_deleted_operators();
