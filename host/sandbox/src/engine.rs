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

/// The size of a WebAssembly page.
const PAGE: usize = 64 << 10;
/// The least and the most of a table that stays resident after its call.
const MIN_RESIDENT_TABLE: usize = 64 << 10;
const MAX_RESIDENT_TABLE: usize = 1 << 20;
/// The memories and tables that the pool has for each instance. They are enough for the average component, since few
/// come near the limits for one.
const AVERAGE_MEMORIES: u32 = 4;
const AVERAGE_TABLES: u32 = 8;
/// The most bytes of wasmtime's own data about one core instance.
const MAX_CORE_INSTANCE_BYTES: usize = 16 << 20;
/// Without a pool, the address space that a memory reserves to grow into, and that which guards its end.
const ON_DEMAND_GROWTH_BYTES: u64 = 16 << 20;
const ON_DEMAND_GUARD_BYTES: u64 = 64 << 10;

/// Where instances get their memory. The numbers are those that the compile helper is sent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Allocation {
    OnDemand = 0,
    Pooled = 1,
}

/// An engine with a pool of instances, or without one where that much address space cannot be had.
pub(crate) fn new_engine(total_memory: usize) -> wasmtime::Result<Engine> {
    let mut pooled_config = engine_config(Allocation::Pooled);
    pooled_config.allocation_strategy(pool_config(total_memory));
    match Engine::new(&pooled_config) {
        Ok(engine) => Ok(engine),
        Err(cause) => {
            tracing::warn!(
                "calls will be slower, since no pool of instances could be reserved (`ulimit -v` or `-d`?): {cause:#}"
            );
            Engine::new(&engine_config(Allocation::OnDemand))
        }
    }
}

/// All the settings that bear on the compiled code.
pub(crate) fn engine_config(allocation: Allocation) -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(MAX_STACK)
        .async_stack_size(MAX_STACK + HOST_STACK)
        // Without zeroing, a stack that has overflowed stays resident for good.
        .async_stack_zeroing(true)
        // Only traps' reasons are reported. Without backtraces and address maps, compiled code is half the size.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    if allocation == Allocation::OnDemand {
        // Each memory would otherwise reserve 4 GiB, which is as unlikely to succeed as the pool.
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(ON_DEMAND_GROWTH_BYTES)
            .memory_guard_size(ON_DEMAND_GUARD_BYTES);
    }
    #[cfg(not(windows))]
    config.native_unwind_info(false);
    config
}

fn pool_config(total_memory: usize) -> PoolingAllocationConfig {
    let max_resident = RESIDENT_MEMORY.min(total_memory / RESIDENT_SHARE).next_multiple_of(PAGE);
    // With the pagemap scan, only the pages that a guest dirtied are reset, which beats unmapping them.
    // Without it all of the resident part is, so that has to be small.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { max_resident } else { 0 };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(MAX_INSTANCES)
        .total_stacks(MAX_INSTANCES)
        .total_core_instances(MAX_INSTANCES * MAX_CORE_INSTANCES)
        .total_memories(MAX_INSTANCES * AVERAGE_MEMORIES)
        .total_tables(MAX_INSTANCES * AVERAGE_TABLES)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instance_size(MAX_CORE_INSTANCE_BYTES)
        .max_unused_warm_slots(WARM_SLOTS)
        .async_stack_keep_resident(RESIDENT_STACK)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(resident.clamp(MIN_RESIDENT_TABLE, MAX_RESIDENT_TABLE))
        .pagemap_scan(Enabled::Auto);
    pool
}
