// The inaccessible region below each running goroutine's stack.
#pragma once

#include "stack.hpp"

namespace goro::detail {

void InitGuards();

// Guards a new stack for good if that is possible, and otherwise marks it as sharing.
void InstallGuard(Stack& stack);

// For a stack that shares_guard: it is guarded from PinGuard until UnpinGuard at least.
void PinGuard(Stack& stack);
void UnpinGuard(Stack& stack);

// The stack is about to be unmapped.
void ForgetGuard(Stack& stack);

}  // namespace goro::detail
