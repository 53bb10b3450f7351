// A plugin for QEMU 7.2 that counts the ARM instructions of the program that it emulates.
//
// The program talks to it through a system call that Linux does not have. That call reads or pauses
// the count, or runs a function of the overlay's simulator. The simulator is a library for this
// machine, so it runs at full speed and adds nothing to the count.
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian ships no header for QEMU's plugins, so these declare what is used of version 1.
struct qemu_plugin_tb;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *, void (*)(unsigned, void *), int,
                                          void *);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t, uint64_t));
const int qemu_plugin_version = 1;

// `emulated.py` fills this in, and has the same two constants.
struct Request {
  char name[32];
  uint64_t arguments[4], result;
};
static const int64_t kSystemCall = 0x7777;
static const uint64_t kGuestBase = 1ull << 32;

static void *simulator;
static uint64_t instructions;
static _Thread_local uint64_t paused;

static void count(unsigned processor, void *length) {
  if (!paused) __atomic_fetch_add(&instructions, (uintptr_t)length, __ATOMIC_RELAXED);
}

// QEMU translates a straight run of instructions at a time.
static void translated(uint64_t id, struct qemu_plugin_tb *run) {
  qemu_plugin_register_vcpu_tb_exec_cb(run, count, 0, (void *)qemu_plugin_tb_n_insns(run));
}

static void system_call(uint64_t id, unsigned processor, int64_t number, uint64_t address) {
  if (number != kSystemCall) return;
  struct Request *request = (struct Request *)(kGuestBase + (uint32_t)address);
  const uint64_t *a = request->arguments;
  if (!strcmp(request->name, "instructions")) {
    request->result = instructions;
  } else if (!strcmp(request->name, "pause")) {
    request->result = paused;
    paused = a[0];
  } else {
    uint64_t (*function)(uint64_t, uint64_t, uint64_t, uint64_t) = dlsym(simulator, request->name);
    if (!function) fprintf(stderr, "%s\n", dlerror()), abort();
    request->result = function(a[0], a[1], a[2], a[3]);
  }
}

// Its one argument is simulator=PATH.
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
  if (!(simulator = dlopen(strchr(argv[0], '=') + 1, RTLD_NOW))) return puts(dlerror()), 1;
  qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
  qemu_plugin_register_vcpu_syscall_cb(id, system_call);
  return 0;
}
