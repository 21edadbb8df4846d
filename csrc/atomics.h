/* The few sequentially consistent operations that threads inside one tree need. */
#ifndef DTREE_ATOMICS_H
#define DTREE_ATOMICS_H

#if defined(_WIN32)
#include <windows.h>
static inline void give_way(void) { SwitchToThread(); }
#else
#include <sched.h>
static inline void give_way(void) { sched_yield(); }
#endif

#if defined(_MSC_VER)
static inline long shared_read(long *word) { return ReadAcquire(word); }
static inline long shared_swap(long *word, long value) { return InterlockedExchange(word, value); }
#else
static inline long shared_read(long *word) { return __atomic_load_n(word, __ATOMIC_SEQ_CST); }
static inline long shared_swap(long *word, long value) { return __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST); }
#endif

#endif
