#include "frames.hpp"

#include <cxxabi.h>
#include <unwind.h>

#include "context_switch.hpp"
#include "fatal.hpp"

namespace goro::detail {

// A sanitizer has not yet been told of the new stack.
extern "C" __attribute__((used, visibility("hidden"), no_sanitize("address", "thread"))) void
goro_run_goroutines(void* context, void* slot) {
  RunGoroutines(reinterpret_cast<uintptr_t>(context) | Transfer{reinterpret_cast<uintptr_t>(slot)}
                                                           << 64);
}

// The personality routine of goro_goroutine_entry. The search for a handler calls it.
extern "C" [[gnu::used, gnu::visibility("hidden")]] _Unwind_Reason_Code goro_uncaught_exception(
    int /*version*/, _Unwind_Action /*actions*/, _Unwind_Exception_Class /*kind*/,
    _Unwind_Exception* exception, _Unwind_Context* /*context*/) {
  abi::__cxa_begin_catch(exception);
  FatalException();
}

}  // namespace goro::detail

#define GORO_BEGIN(name)                                                  \
  ".pushsection .text\n.globl " #name "\n.hidden " #name "\n.type " #name \
  ", %function\n.p2align 4\n" #name ":\n.cfi_startproc\n"
#define GORO_END(name) ".cfi_endproc\n.size " #name ", .-" #name "\n.popsection\n"

// 0x1b is DW_EH_PE_pcrel | DW_EH_PE_sdata4.
// clang-format off
#if defined(__x86_64__)
asm(GORO_BEGIN(goro_capture_registers) R"(
  movq (%rsp), %rax
  movq %rax, (%rdi)
  leaq 8(%rsp), %rax
  movq %rax, 8(%rdi)
  movq %rbp, 16(%rdi)
  ret
)" GORO_END(goro_capture_registers)

GORO_BEGIN(goro_call_from) R"(
  .irp reg, rbx, r12, r13, r14, r15
  pushq %\reg
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %\reg, 0
  .endr
  movq %rsp, %r14
  movq (%rcx), %r12
  movq 8(%rcx), %rbx
  movq 16(%rcx), %r13
  .cfi_remember_state
  .cfi_def_cfa %rbx, 0
  .cfi_register %rip, %r12
  .cfi_register %rbp, %r13
  .irp reg, rbx, r12, r13, r14, r15
  .cfi_same_value %\reg
  .endr
  testq %rdx, %rdx
  cmovneq %rdx, %rsp
  movq %rdi, %rax
  movq %rsi, %rdi
  call *%rax
  movq %r14, %rsp
  .cfi_restore_state
  .irp reg, r15, r14, r13, r12, rbx
  popq %\reg
  .cfi_adjust_cfa_offset -8
  .endr
  ret
)" GORO_END(goro_call_from)

GORO_BEGIN(goro_goroutine_entry) R"(
  .cfi_personality 0x1b, goro_uncaught_exception
  .cfi_undefined %rip
  xorl %ebp, %ebp
  andq $-16, %rsp
  call goro_run_goroutines
  ud2
)" GORO_END(goro_goroutine_entry));
#else
asm(GORO_BEGIN(goro_capture_registers) R"(
  mov x1, sp
  stp x30, x1, [x0]
  str x29, [x0, 16]
  ret
)" GORO_END(goro_capture_registers)

GORO_BEGIN(goro_call_from) R"(
  stp x19, x20, [sp, -48]!
  .cfi_def_cfa_offset 48
  stp x21, x22, [sp, 16]
  str x30, [sp, 32]
  mov x22, sp
  ldp x20, x19, [x3]
  ldr x21, [x3, 16]
  .cfi_remember_state
  .cfi_def_cfa x19, 0
  .cfi_register x30, x20
  .cfi_register x29, x21
  cmp x2, 0
  csel x2, x2, x22, ne
  mov sp, x2
  mov x2, x0
  mov x0, x1
  blr x2
  mov sp, x22
  ldr x30, [sp, 32]
  .cfi_restore_state
  ldp x21, x22, [sp, 16]
  ldp x19, x20, [sp], 48
  .cfi_def_cfa_offset 0
  ret
)" GORO_END(goro_call_from)

// `hint 34` is the landing pad of branch target identification.
GORO_BEGIN(goro_goroutine_entry) R"(
  .cfi_personality 0x1b, goro_uncaught_exception
  .cfi_undefined x30
  hint 34
  mov x29, 0
  bl goro_run_goroutines
  brk 1
)" GORO_END(goro_goroutine_entry));
#endif
// clang-format on
