//! Passing descriptors: how the addon opens a channel, and how it gets a socket from the sandbox's network.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

/// What a new channel is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Command,
    /// Answered with an unused TCP socket, which stays in the supervisor's network wherever it is passed.
    SocketV4,
    SocketV6,
}

const PURPOSES: [Purpose; 3] = [Purpose::Command, Purpose::SocketV4, Purpose::SocketV6];

/// A closed peer must be an error, whatever the host does on SIGPIPE.
#[cfg(not(target_vendor = "apple"))]
const QUIETLY: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
const QUIETLY: SendFlags = SendFlags::empty();

/// Another thread of the host may start a process at any moment, and it must not inherit the descriptor.
#[cfg(not(target_vendor = "apple"))]
const PRIVATELY: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(target_vendor = "apple")]
const PRIVATELY: RecvFlags = RecvFlags::empty();

/// On macOS, `descriptor` must stay open until it has been received, or a socket may arrive shut down.
pub fn send(socket: &UnixStream, purpose: Purpose, descriptor: impl AsFd) -> io::Result<()> {
    let descriptors = [descriptor.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(&[purpose as u8])], &mut control, QUIETLY))?;
    Ok(())
}

/// Fails with `UnexpectedEof` once the other side has closed.
pub fn receive(socket: &UnixStream) -> io::Result<(Purpose, OwnedFd)> {
    let mut byte = [0];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut control, PRIVATELY))?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let (descriptor, purpose) = descriptor.zip(PURPOSES.get(byte[0] as usize)).ok_or(io::ErrorKind::UnexpectedEof)?;
    fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
    Ok((*purpose, descriptor))
}
