//! A sandbox's seccomp filters.

use std::collections::BTreeMap;
use std::io;

use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::file_call::{ATTRIBUTE_CALLS, PATH_CALLS};

/// The number of `mseal`, the newest system call that these filters were checked against. A confined server is told that
/// no later one exists. That also covers the calls of the x32 ABI, whose numbers are all higher.
const LAST_KNOWN_CALL: u32 = 462;

/// The calls with which a confined server could reach the user's other processes or secrets without a path or a socket.
const FORBIDDEN_CALLS: [c_long; 19] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_msgctl,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_shmget,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
];

/// The calls that a confined server is told do not exist, so that it uses others which the supervisor sees.
const MISSING_CALLS: &[c_long] = &[
    // What is sent through io_uring passes no filter.
    libc::SYS_io_uring_setup,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
];

/// Landlock does not restrict extended attributes, and one of them holds a file's access list.
const EXTENDED_ATTRIBUTE_CALLS: [c_long; 6] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

const SOCKET_CALLS: [c_long; 4] = [libc::SYS_socket, libc::SYS_socketpair, libc::SYS_connect, libc::SYS_listen];

/// The `ioctl` requests that change a file which is open only for reading: `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`.
const FILE_FLAG_REQUESTS: [u64; 2] = [0x4008_6602, 0x401c_5820];

/// For each system call, the rules of which any makes it match. A call with no rules always matches.
type Matches = BTreeMap<c_long, Vec<SeccompRule>>;

pub struct Filters {
    pub refusing: Vec<BpfProgram>,
    pub supervising: BpfProgram,
}

pub fn for_guard() -> io::Result<Filters> {
    let supervised = [PATH_CALLS, ATTRIBUTE_CALLS, &[libc::SYS_landlock_restrict_self]].concat();
    Ok(Filters { refusing: Vec::new(), supervising: passing_on(&supervised)? })
}

pub fn for_confinement() -> io::Result<Filters> {
    let refusing = vec![
        compile(forbidden_uses()?, SeccompAction::Errno(libc::EPERM as u32))?,
        compile(every_use_of(&EXTENDED_ATTRIBUTE_CALLS), SeccompAction::Errno(libc::EOPNOTSUPP as u32))?,
        compile(every_use_of(MISSING_CALLS), SeccompAction::Errno(libc::ENOSYS as u32))?,
        refusing_unknown_calls(),
    ];
    Ok(Filters { refusing, supervising: passing_on(&[PATH_CALLS, ATTRIBUTE_CALLS, &SOCKET_CALLS].concat())? })
}

/// A filter that passes `calls` on to a supervisor.
pub fn passing_on(calls: &[c_long]) -> io::Result<BpfProgram> {
    // seccompiler has no action for that, so the filter is compiled with another, which is then replaced.
    let mut program = compile(every_use_of(calls), SeccompAction::Trace(0))?;
    for instruction in &mut program {
        if *instruction == return_action(libc::SECCOMP_RET_TRACE) {
            *instruction = return_action(libc::SECCOMP_RET_USER_NOTIF);
        }
    }
    Ok(program)
}

fn forbidden_uses() -> io::Result<Matches> {
    let mut matches = every_use_of(&FORBIDDEN_CALLS);

    // With this flag, sending makes a TCP connection without `connect`.
    let fast_open = libc::MSG_FASTOPEN as u64;
    for (call, flags_argument) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        matches.insert(call, vec![rule(flags_argument, SeccompCmpOp::MaskedEq(fast_open), fast_open)?]);
    }
    // Lowering another process's limits can kill it. The process ID 0 means the caller itself.
    matches.insert(libc::SYS_prlimit64, vec![rule(0, SeccompCmpOp::Ne, 0)?]);

    let mut requests = Vec::new();
    for request in FILE_FLAG_REQUESTS {
        requests.push(rule(1, SeccompCmpOp::Eq, request)?);
    }
    matches.insert(libc::SYS_ioctl, requests);
    Ok(matches)
}

/// seccompiler cannot compare a call's number with a bound, so this filter is written out.
fn refusing_unknown_calls() -> BpfProgram {
    let load_call_number =
        sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: 0 };
    let skip_one_if_known =
        sock_filter { code: (libc::BPF_JMP | libc::BPF_JGT | libc::BPF_K) as u16, jt: 0, jf: 1, k: LAST_KNOWN_CALL };
    vec![
        load_call_number,
        skip_one_if_known,
        return_action(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        return_action(libc::SECCOMP_RET_ALLOW),
    ]
}

fn return_action(action: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: action }
}

fn every_use_of(calls: &[c_long]) -> Matches {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

/// Compares the lower 32 bits of an argument, which is all of it that the kernel reads in these calls.
fn rule(argument: u8, comparison: SeccompCmpOp, value: u64) -> io::Result<SeccompRule> {
    let condition =
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value).map_err(io::Error::other)?;
    SeccompRule::new(vec![condition]).map_err(io::Error::other)
}

/// The filter also ends a program of another architecture, whose calls have other numbers.
fn compile(matches: Matches, action: SeccompAction) -> io::Result<BpfProgram> {
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let filter = SeccompFilter::new(matches, SeccompAction::Allow, action, architecture).map_err(io::Error::other)?;
    filter.try_into().map_err(io::Error::other)
}
