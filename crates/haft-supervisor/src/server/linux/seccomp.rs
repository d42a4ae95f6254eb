//! The seccomp filter, for system calls that would get around the namespaces or Landlock. They fail with `EPERM`.

use std::collections::BTreeMap;
use std::io;

use haft_supervisor::{Confinement, SandboxFeatures, Setup};
use libc::{c_int, c_long};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

const ALWAYS_FORBIDDEN: &[c_long] = &[
    // An io_uring makes sockets without the call that is filtered below.
    libc::SYS_io_uring_setup,
    // The user's keyrings belong to no namespace.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];

/// Without a namespace for them, these reach the host's shared memory, semaphores and queues.
const HOST_IPC: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// The filter for the supervisor, and so for every command.
pub fn apply_shared(setup: &Setup, features: SandboxFeatures) -> io::Result<()> {
    let has_namespaces = setup.confinement == Confinement::Namespaces;
    let mut filter = Filter::default();
    filter.forbid(ALWAYS_FORBIDDEN);
    // In a mount namespace of its own, a command could move or remove the paths that are masked in this one.
    let new_user = SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64);
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        filter.forbid_when(call, [(0, new_user.clone(), libc::CLONE_NEWUSER)])?;
    }
    // These type into a terminal on behalf of its user.
    for request in [libc::TIOCSTI, libc::TIOCLINUX] {
        filter.forbid_when(libc::SYS_ioctl, [(1, SeccompCmpOp::Eq, request as c_int)])?;
    }

    let mut families = vec![libc::AF_NETLINK];
    if has_namespaces || setup.host_network {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    if features.unix_sockets {
        families.push(libc::AF_UNIX);
    } else {
        // One end of a datagram pair can still send to any address. A raw Unix socket is a datagram socket.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            filter.forbid_when(libc::SYS_socketpair, [(1, SeccompCmpOp::MaskedEq(0xf), kind)])?;
        }
    }
    filter.forbid_when(libc::SYS_socket, families.into_iter().map(|family| (0, SeccompCmpOp::Ne, family)))?;
    filter.forbid_when(libc::SYS_socketpair, [(0, SeccompCmpOp::Ne, libc::AF_UNIX)])?;
    // Routing tells programs their own addresses. Other netlink protocols reach the host's services.
    let netlink = [(0, SeccompCmpOp::Eq, libc::AF_NETLINK), (2, SeccompCmpOp::Ne, libc::NETLINK_ROUTE)];
    filter.forbid_when(libc::SYS_socket, netlink)?;

    if !has_namespaces {
        filter.forbid(HOST_IPC);
        // Lowering another process's limits can end it.
        filter.forbid_when(libc::SYS_prlimit64, [(0, SeccompCmpOp::Ne, 0)])?;
    }
    filter.apply()
}

/// For a Landlock that does not cover truncation: a file can then be emptied only by opening it for writing.
pub fn forbid_truncation_by_name() -> io::Result<()> {
    let mut filter = Filter::default();
    // The flags of `openat2` lie in memory, which a filter cannot read.
    filter.forbid(&[libc::SYS_truncate, libc::SYS_openat2]);
    let mask = SeccompCmpOp::MaskedEq((libc::O_TRUNC | 0b11) as u64);
    for not_for_writing in [libc::O_RDONLY, 0b11] {
        filter.forbid_when(libc::SYS_openat, [(2, mask.clone(), libc::O_TRUNC | not_for_writing)])?;
        #[cfg(target_arch = "x86_64")]
        filter.forbid_when(libc::SYS_open, [(1, mask.clone(), libc::O_TRUNC | not_for_writing)])?;
    }
    filter.apply()
}

#[derive(Default)]
struct Filter(BTreeMap<c_long, Vec<SeccompRule>>);

impl Filter {
    fn forbid(&mut self, calls: &[c_long]) {
        self.0.extend(calls.iter().map(|&call| (call, Vec::new())));
    }

    /// Forbids `call` when all of the comparisons of an argument with a value hold.
    fn forbid_when(
        &mut self,
        call: c_long,
        all: impl IntoIterator<Item = (u8, SeccompCmpOp, c_int)>,
    ) -> io::Result<()> {
        let conditions = all.into_iter().map(|(argument, comparison, value)| {
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
        });
        let rule = conditions.collect::<Result<_, _>>().and_then(SeccompRule::new).map_err(io::Error::other)?;
        self.0.entry(call).or_default().push(rule);
        Ok(())
    }

    fn apply(self) -> io::Result<()> {
        let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
        let refusal = SeccompAction::Errno(libc::EPERM as u32);
        let filter = SeccompFilter::new(self.0, SeccompAction::Allow, refusal, architecture);
        let program = filter.and_then(BpfProgram::try_from).map_err(io::Error::other)?;
        seccompiler::apply_filter(&[unfilterable_calls(), program].concat()).map_err(io::Error::other)
    }
}

/// Makes two kinds of call fail with `ENOSYS`, because the rules cannot judge them:
///
/// - `clone3`, whose flags lie in memory. Programs then fall back to `clone`.
/// - The x32 calls, which have the same architecture as the native ones but other numbers.
fn unfilterable_calls() -> BpfProgram {
    const FIRST_X32_CALL: u32 = 0x4000_0000;
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_clone3 as u32, 1, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, FIRST_X32_CALL, 0, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0),
    ]
}
