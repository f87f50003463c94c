//! The system calls that no library wraps safely. All the crate's unsafe code is here.

#![expect(unsafe_code)]

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use seccompiler::sock_filter;

/// Has the kernel run the supervisor on the processor of the thread that waits for it. The `libc` crate lacks this flag.
const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: libc::c_ulong = 1;
/// The first descriptor after stdin, stdout and stderr.
const FIRST_OTHER_DESCRIPTOR: libc::c_uint = 3;

/// What a child applies to itself before it becomes the server.
pub struct Restrictions {
    pub landlock_ruleset: OwnedFd,
    /// Filters that refuse system calls.
    pub refusing_filters: Vec<Vec<sock_filter>>,
    /// The filter that passes system calls to the supervisor.
    pub supervising_filter: Vec<sock_filter>,
    /// The socket on which the supervisor waits for its [`Listener`].
    pub to_supervisor: OwnedFd,
}

impl Restrictions {
    /// Has `command`'s child apply these restrictions. If that fails, the child does not run its program.
    pub fn apply_at_start_of(self, command: &mut Command) {
        // SAFETY: between fork and exec, `apply` only makes system calls. It neither allocates nor locks.
        unsafe { command.pre_exec(move || self.apply()) };
    }

    fn apply(&self) -> io::Result<()> {
        // toolcrib may have inherited open files from the client that started it. They must not reach the server.
        // SAFETY: the call takes no pointer, and closes nothing before the exec.
        check(unsafe {
            libc::syscall(libc::SYS_close_range, FIRST_OTHER_DESCRIPTOR, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC)
        })?;
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the call takes no pointer.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.landlock_ruleset.as_raw_fd(), 0) })?;
        for filter in &self.refusing_filters {
            install_filter(filter, 0)?;
        }
        let listener = Listener::install(&self.supervising_filter)?;
        send_with_descriptor(self.to_supervisor.as_fd(), b"listener", Some(listener.0.as_fd()))
    }
}

/// Installs a seccomp filter for the calling thread.
fn install_filter(filter: &[sock_filter], flags: libc::c_ulong) -> io::Result<libc::c_long> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // Without this flag, some kernels turn on defences against speculation that slow the whole process down.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: seccompiler's `sock_filter` has the kernel's layout, and the kernel only copies the program.
    check(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })
}

/// A system call that waits for the supervisor's answer.
#[derive(Clone, Copy)]
pub struct SystemCall {
    pub id: u64,
    /// The ID of the thread that has made the call.
    pub thread: i32,
    pub number: libc::c_long,
    pub args: [u64; 6],
}

/// Where the supervisor receives system calls, and answers them.
pub struct Listener(OwnedFd);

impl Listener {
    /// Installs `filter` for the calling thread, and gives the listener for the calls that it passes on.
    pub fn install(filter: &[sock_filter]) -> io::Result<Self> {
        // Once the supervisor has a call, no signal interrupts it, or the supervisor could make the same change twice.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let descriptor = install_filter(filter, flags)?;
        // SAFETY: with these flags, the call returns a new descriptor that nothing else owns.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }))
    }

    /// Waits for the listener that a child sends as it applies its [`Restrictions`].
    pub fn receive_from(socket: BorrowedFd<'_>) -> io::Result<Self> {
        let (_, descriptor) = receive_with_descriptor(socket, &mut [0; 16])?;
        let descriptor = descriptor.ok_or(io::ErrorKind::UnexpectedEof)?;
        // This only makes calls faster, so it does not matter that kernels before 6.6 refuse it.
        // SAFETY: this request takes its flags by value.
        unsafe {
            libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
        };
        Ok(Self(descriptor))
    }

    pub fn next_call(&self) -> io::Result<SystemCall> {
        // SAFETY: the struct has only integers, and the kernel requires them to be zero.
        let mut notification: libc::seccomp_notif = unsafe { mem::zeroed() };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification)?;
        Ok(SystemCall {
            id: notification.id,
            thread: notification.pid as i32,
            number: notification.data.nr.into(),
            args: notification.data.args,
        })
    }

    /// Whether the call's thread still waits. If so, its ID has not gone to another thread since the call was received.
    pub fn is_waiting(&self, call: &SystemCall) -> bool {
        let mut id = call.id;
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id).is_ok()
    }

    /// Lets the kernel go on with the call.
    pub fn proceed(&self, call: &SystemCall) -> io::Result<()> {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response)
    }

    /// Ends the call with the error number `errno`, or with success if that is 0.
    pub fn finish(&self, call: &SystemCall, errno: i32) -> io::Result<()> {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: -errno, flags: 0 };
        self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response)
    }

    /// Ends the call with a copy of `file` as its result.
    pub fn finish_with_file(&self, call: &SystemCall, file: BorrowedFd<'_>, close_on_exec: bool) -> io::Result<()> {
        let mut request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request)
    }

    fn control<Argument>(&self, request: libc::Ioctl, argument: &mut Argument) -> io::Result<()> {
        // SAFETY: each caller above passes the struct that its request is defined with.
        check(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) }.into())?;
        Ok(())
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Fills `buffer` from `address` in the memory of `thread`.
pub fn read_memory(thread: i32, address: u64, buffer: &mut [u8]) -> io::Result<()> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only within `buffer`, and checks the other address itself.
    let length = check(unsafe { libc::process_vm_readv(thread, &local, 1, &remote, 1, 0) } as libc::c_long)?;
    if length as usize != buffer.len() {
        return Err(io::Error::from_raw_os_error(libc::EFAULT));
    }
    Ok(())
}

/// Reads the hard limit on file locks of `thread`'s process, and sets the limit to `new_limit` if there is one.
pub fn exchange_lock_limit(thread: i32, new_limit: Option<u64>) -> io::Result<u64> {
    let new_limit = new_limit.map(|limit| libc::rlimit64 { rlim_cur: limit, rlim_max: limit });
    let new_limit = new_limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    let mut old_limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the first pointer is null or points to a limit, and the second points to a limit.
    check(unsafe { libc::prlimit64(thread, libc::RLIMIT_LOCKS, new_limit, &mut old_limit) }.into())?;
    Ok(old_limit.rlim_max)
}

/// Sends one message on a connected Unix socket. This does not allocate.
pub fn send_with_descriptor(
    socket: BorrowedFd<'_>,
    bytes: &[u8],
    descriptor: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        ancillary.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    sendmsg(socket, &[IoSlice::new(bytes)], &mut ancillary, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Receives one message into `buffer`. Gives its length, and the descriptor that came with it.
pub fn receive_with_descriptor(socket: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let message = recvmsg(socket, &mut [IoSliceMut::new(buffer)], &mut ancillary, RecvFlags::CMSG_CLOEXEC)?;
    let descriptor = match ancillary.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
        _ => None,
    };
    Ok((message.bytes, descriptor))
}

fn check(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
