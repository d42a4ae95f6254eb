//! The namespaces that all commands of a supervisor share.

use std::ffi::{CString, OsString};
use std::fs;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use haft_supervisor::{Confinement, Overlay, Setup};
use rustix::mount::{MountFlags, UnmountFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, WaitOptions};
use rustix::thread::UnshareFlags;

use super::inaccessible::InaccessibleFolder;
use crate::server::sys::{self, Context};

/// Moves the supervisor into new namespaces, and mounts the package caches.
pub fn enter(setup: &Setup) -> io::Result<()> {
    enter_user_namespace(&InaccessibleFolder::of(setup)).context(|| "making a user namespace")?;
    unshare(UnshareFlags::NEWNS | UnshareFlags::NEWIPC).context(|| "making a mount namespace")?;
    if !setup.host_network {
        unshare(UnshareFlags::NEWNET).and_then(|()| raise_loopback()).context(|| "making a network namespace")?;
    }
    for overlay in &setup.overlays {
        // Where this fails the cache starts empty, which costs only downloads.
        let _ = mount_overlay(overlay);
    }
    Ok(())
}

pub fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the call is unsafe only with the flag that unshares descriptors, which no caller passes.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

/// Like `fork`, but the child is the first process of a new process namespace.
pub fn fork_as_init() -> io::Result<Option<Pid>> {
    let flags = libc::c_long::from(libc::CLONE_NEWPID | libc::SIGCHLD);
    // SAFETY: with no new stack and nothing shared, this is a fork, and there is one thread.
    let pid = sys::check(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) })?;
    Ok(Pid::from_raw(pid as i32))
}

/// Enters a user namespace in which every id keeps its number.
///
/// Only a process that stays outside may map more ids than its own, so a child writes the maps.
fn enter_user_namespace(inaccessible: &InaccessibleFolder) -> io::Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let group = rustix::process::getegid().as_raw();
    let mut users = known_ids("uid_map")?;
    let groups = known_ids("gid_map")?;
    // Root leaves the last user id out of the map, and gives the inaccessible folder to that user.
    if let Some(last) = users.last_mut().filter(|ids| user == 0 && ids.len() > 1)
        && inaccessible.create(last.end - 1).is_ok()
    {
        last.end -= 1;
    }
    let target = Path::new("/proc").join(fs::read_link("/proc/self")?);
    let (mut reader, mut writer) = io::pipe()?;
    let Some(mapper) = sys::fork()? else {
        drop(writer);
        sys::exit_with(|| {
            reader.read_exact(&mut [0])?;
            fs::write(target.join("setgroups"), "deny")?;
            map_ids(&target.join("uid_map"), &users, user)?;
            map_ids(&target.join("gid_map"), &groups, group)
        })
    };
    let entered = unshare(UnshareFlags::NEWUSER).and_then(|()| writer.write_all(&[0]));
    drop(writer);
    let mapped = rustix::process::waitpid(Some(mapper), WaitOptions::empty())?;
    entered?;
    match mapped.and_then(|(_, status)| status.exit_status()) {
        Some(0) => Ok(()),
        _ => Err(io::Error::other("its ids may not be mapped")),
    }
}

/// The ids that the present user namespace has.
fn known_ids(file: &str) -> io::Result<Vec<Range<u32>>> {
    let range = |line: &str| {
        let mut fields = line.split_whitespace().map(str::parse::<u32>);
        let first = fields.next()?.ok()?;
        let count = fields.nth(1)?.ok()?;
        Some(first..first.checked_add(count)?)
    };
    Ok(fs::read_to_string(Path::new("/proc/self").join(file))?.lines().filter_map(range).collect())
}

/// Maps all of `ids` if that is permitted, as it is to root, and else only `own`.
fn map_ids(file: &Path, ids: &[Range<u32>], own: u32) -> io::Result<()> {
    let all: String = ids.iter().map(|range| format!("{0} {0} {1}\n", range.start, range.len())).collect();
    fs::write(file, all).or_else(|_| fs::write(file, format!("{own} {own} 1\n")))
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    sys::check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}

fn mount_overlay(overlay: &Overlay) -> io::Result<()> {
    let at = Path::new(&overlay.at);
    let work = at.with_extension("work");
    let mut options = OsString::from("userxattr");
    for (key, folder) in [("lowerdir", Path::new(&overlay.existing)), ("upperdir", at), ("workdir", &work)] {
        if folder.as_os_str().as_encoded_bytes().iter().any(|byte| b",:\\".contains(byte)) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        options.extend([format!(",{key}=").as_ref(), folder.as_os_str()]);
    }
    fs::create_dir_all(at)?;
    fs::create_dir_all(&work)?;
    // Without this, every unmount would flush the whole disk for the sake of files that are about to be deleted.
    options.push(",volatile");
    let options = CString::new(options.into_vec())?;
    Ok(rustix::mount::mount("overlay", at, "overlay", MountFlags::NOSUID | MountFlags::NODEV, options.as_c_str())?)
}

/// Removes the mounts and the inaccessible folder, which would keep the private folder from being removed.
pub fn release_folder(setup: &Setup) {
    InaccessibleFolder::of(setup).remove();
    if setup.confinement != Confinement::Namespaces {
        return;
    }
    for overlay in &setup.overlays {
        let _ = rustix::mount::unmount(Path::new(&overlay.at), UnmountFlags::DETACH | UnmountFlags::NOFOLLOW);
    }
}
