//! The thread that answers a server's system calls.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::{io, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::answer::{Answer, Outcome};
use super::confined_files::ConfinedFiles;
use super::guarded_files::GuardedFiles;
use super::process::Process;
use super::sockets::Sockets;
use super::system::{Listener, SystemCall};

/// How many calls may be waiting on threads of their own. A further one fails with `EAGAIN`.
const MAX_WAITING_CALLS: usize = 256;

pub enum Supervisor {
    Guard(GuardedFiles),
    Confinement(ConfinedFiles, Sockets),
}

impl Supervisor {
    /// Starts the thread, which waits on `from_child` for its listener. Should the thread end, the server's supervised
    /// calls all fail.
    pub fn start(mut self, from_child: OwnedFd) -> io::Result<()> {
        thread::Builder::new().name("supervisor".into()).spawn(move || {
            if let Ok(listener) = Listener::receive_from(from_child.as_fd()) {
                self.serve(&Arc::new(listener));
            }
        })?;
        Ok(())
    }

    fn serve(&mut self, listener: &Arc<Listener>) {
        loop {
            match listener.next_call() {
                Ok(call) => respond(listener, call, self.decide(&Process::new(listener, call))),
                Err(_) if have_all_processes_gone(listener) => return,
                // A signal has interrupted the call, or this thread's wait.
                Err(_) => {}
            }
        }
    }

    fn decide(&mut self, process: &Process<'_>) -> Outcome {
        match self {
            Self::Guard(files) => files.decide(process),
            Self::Confinement(files, sockets) => match process.call.number {
                libc::SYS_socket => sockets.create(process),
                libc::SYS_socketpair => sockets.check_pair(process),
                libc::SYS_connect => sockets.connect(process),
                libc::SYS_listen => sockets.listen(process),
                _ => files.decide(process),
            },
        }
    }
}

fn have_all_processes_gone(listener: &Listener) -> bool {
    let mut descriptors = [PollFd::new(listener, PollFlags::empty())];
    poll(&mut descriptors, Some(&Timespec::default())).is_ok() && !descriptors[0].revents().is_empty()
}

fn respond(listener: &Arc<Listener>, call: SystemCall, outcome: Outcome) {
    let sent = match outcome {
        Ok(Answer::Proceed) => listener.proceed(&call),
        Ok(Answer::Done) => listener.finish(&call, 0),
        Ok(Answer::File { file, close_on_exec }) => listener.finish_with_file(&call, file.as_fd(), close_on_exec),
        Ok(Answer::Later(make_call)) => respond_from_new_thread(listener, call, make_call),
        Err(error) => Err(error),
    };
    if let Err(error) = sent {
        // This fails only if the calling thread has gone.
        let _ = listener.finish(&call, error.raw_os_error().unwrap_or(libc::EACCES));
    }
}

fn respond_from_new_thread(
    listener: &Arc<Listener>,
    call: SystemCall,
    make_call: Box<dyn FnOnce() -> Outcome + Send>,
) -> io::Result<()> {
    // Each such thread holds a clone of the listener.
    if Arc::strong_count(listener) > MAX_WAITING_CALLS {
        return Err(io::Error::from_raw_os_error(libc::EAGAIN));
    }
    let listener = listener.clone();
    thread::Builder::new().spawn(move || respond(&listener, call, make_call()))?;
    Ok(())
}
