//! How wasmtime is set up.

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::admission::MAX_INSTANCES;
use crate::limits::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_STACK, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// The stack that host functions have, on top of the guest's.
const HOST_STACK: usize = 1 << 20;
/// How much of a memory and of a stack stays resident after its call, in each slot that a burst has used.
const RESIDENT_MEMORY: usize = 4 << 20;
const RESIDENT_STACK: usize = 64 << 10;
/// A slot keeps no more than this part of the total memory, since what it keeps is not counted in that total.
const RESIDENT_SHARE: usize = 512;
/// With this many unused slots, another component takes one over and opens no new one.
const WARM_SLOTS: u32 = 16;

/// An engine with a pool of instances, or without where that much address space cannot be had.
pub(crate) fn engine(total_memory: usize) -> wasmtime::Result<Engine> {
    Engine::new(config(true).allocation_strategy(pool(total_memory))).or_else(|cause| {
        tracing::warn!(
            "calls will be slower, since no pool of instances could be reserved (`ulimit -v` or `-d`?): {cause:#}"
        );
        Engine::new(&config(false))
    })
}

/// All that bears on the compiled code.
pub(crate) fn config(is_pooled: bool) -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(MAX_STACK)
        .async_stack_size(MAX_STACK + HOST_STACK)
        // Otherwise a stack that has overflowed stays resident for good.
        .async_stack_zeroing(true)
        // Only traps' reasons are reported. Without these, compiled code is half the size.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    if !is_pooled {
        // Each memory would otherwise reserve 4 GiB, which is as unlikely to succeed as the pool.
        config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    }
    #[cfg(not(windows))]
    config.native_unwind_info(false);
    config
}

fn pool(total_memory: usize) -> PoolingAllocationConfig {
    let most_resident = RESIDENT_MEMORY.min(total_memory / RESIDENT_SHARE).next_multiple_of(64 << 10);
    // With the scan, only the pages that a guest dirtied are reset, which beats unmapping them.
    // Without it all of the resident part is, so that has to be small.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { most_resident } else { 0 };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(MAX_INSTANCES)
        .total_stacks(MAX_INSTANCES)
        .total_core_instances(MAX_INSTANCES * MAX_CORE_INSTANCES)
        // Enough for the average component. Few come near the limits for one.
        .total_memories(MAX_INSTANCES * 4)
        .total_tables(MAX_INSTANCES * 8)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instance_size(16 << 20)
        .max_unused_warm_slots(WARM_SLOTS)
        .async_stack_keep_resident(RESIDENT_STACK)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(resident.clamp(64 << 10, 1 << 20))
        .pagemap_scan(Enabled::Auto);
    pool
}
