// Makes a process see a CPU with nothing past AVX2, so that each library takes the code that an edge CPU runs.
// Preload it on x86-64 Linux. The kernel then traps CPUID in this process, and the handler answers.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static void answer(int number, siginfo_t* info, void* context) {
    greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || *(unsigned short*)registers[REG_RIP] != 0xA20F) {  // a real fault
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, part, a, b, c, d);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 7 && part == 0) b &= ~0xDC230000, c &= ~0x5F42, d &= ~0x03C0010C;  // AVX-512, GFNI, VAES, AMX
    if (leaf == 7 && part == 1) a = d = 0;                                        // AVX-VNNI, bfloat16, AVX10
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0)) {
        perror("this CPU or kernel cannot trap CPUID");
        exit(1);
    }
}
