//! What commands may read besides the policy's own paths, because no real work runs without it.

use std::path::{Path, PathBuf};

use crate::Environment;

/// The operating system's own programs, libraries and settings.
pub(crate) const SYSTEM: &[&str] = if cfg!(target_os = "macos") {
    &[
        "/Applications/Xcode.app",
        "/Library/Apple",
        "/Library/Developer",
        "/Library/Frameworks",
        "/Library/Java",
        "/Library/Preferences",
        "/System/Cryptexes",
        "/System/Library",
        "/System/Volumes/Preboot/Cryptexes",
        "/bin",
        "/etc",
        "/nix/store",
        "/opt/homebrew",
        "/opt/local",
        "/sbin",
        "/usr",
        "/var/db/dyld",
        "/var/db/timezone",
        "/var/db/xcode_select_link",
        "/var/select",
    ]
} else {
    &[
        "/bin",
        "/etc",
        // These often lead out of their folder.
        "/etc/resolv.conf",
        "/etc/ssl/certs",
        "/gnu/store",
        "/home/linuxbrew/.linuxbrew",
        "/lib",
        "/lib32",
        "/lib64",
        "/nix/store",
        "/sbin",
        "/sys",
        "/usr",
    ]
};

/// Only root could read these, and root's commands should not.
pub(crate) const SYSTEM_SECRETS: &[&str] = &[
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/pki/tls/private",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssl/private",
];

/// Version managers, their default versions, and package caches under the home folder. None of these holds credentials.
const IN_HOME: &[&str] = &[
    ".asdf",
    ".bun",
    ".cache/pip",
    ".deno",
    ".fnm",
    ".gradle/caches",
    ".gradle/wrapper",
    ".local/pipx",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/pnpm",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".m2/repository",
    ".node-version",
    ".nodenv",
    ".npm/_cacache",
    ".nvm",
    ".nvmrc",
    ".pyenv",
    ".python-version",
    ".rbenv",
    ".rustup",
    ".sdkman",
    ".tool-versions",
    ".volta",
    "go/pkg/mod",
];

/// Cargo's folder also holds its tokens, so only these parts of it are granted.
const IN_CARGO_HOME: &[&str] = &["bin", "config", "config.toml", "env", "git", "registry"];

/// Variables that name a toolchain or certificates. They are inherited, and what they name can be read.
pub(crate) const LOCATING_VARIABLES: &[&str] = &[
    "ASDF_DATA_DIR",
    "ASDF_DIR",
    "BUN_INSTALL",
    "CONDA_PREFIX",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GOMODCACHE",
    "GOROOT",
    "JAVA_HOME",
    "NODE_EXTRA_CA_CERTS",
    "NVM_DIR",
    "PIP_CERT",
    "PNPM_HOME",
    "PYENV_ROOT",
    "RBENV_ROOT",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "VIRTUAL_ENV",
    "VOLTA_HOME",
];

/// What programs in a `bin` folder look for beside it.
pub(crate) const BESIDE_BIN: &[&str] = &["include", "lib", "lib64", "libexec", "pyvenv.cfg"];

/// In a system folder, these subfolders belong to the system even if a project lies in them, as in `/usr/local/app`.
/// Any other subfolder that leads to a project is not granted at all.
pub(crate) const SYSTEM_SUBFOLDERS: &[&str] =
    &["bin", "include", "lib", "lib64", "libexec", "local", "node_modules", "sbin", "share"];

/// These are on every `PATH`, and the system's grants cover them.
const SYSTEM_BINS: &[&str] = &["/usr/bin", "/usr/local/bin", "/usr/local/sbin", "/usr/sbin"];

/// A folder of `PATH` in one of these belongs to an application, and not to a toolchain around it.
const DEPENDENCY_FOLDERS: &[&str] = &[".venv", "node_modules", "venv"];

/// What tools look for in the folders above a package.
pub(crate) const IN_ANCESTORS: &[&str] = &[
    ".editorconfig",
    ".gitattributes",
    ".gitignore",
    ".gitmodules",
    ".node-version",
    ".nvmrc",
    ".python-version",
    ".tool-versions",
    "Cargo.lock",
    "Cargo.toml",
    "go.mod",
    "go.work",
    "node_modules",
    "package-lock.json",
    "package.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "pyproject.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    "tsconfig.base.json",
    "tsconfig.json",
    "yarn.lock",
];

fn cargo_home(environment: &Environment) -> Option<PathBuf> {
    environment.path("CARGO_HOME").or_else(|| Some(environment.path("HOME")?.join(".cargo")))
}

/// Where toolchains may be, going by `environment`. The paths may not exist, and may pass through links.
pub(crate) fn candidates(environment: &Environment) -> Vec<PathBuf> {
    let home = environment.path("HOME");
    let inside = |folder: Option<PathBuf>, names: &'static [&str]| {
        folder.into_iter().flat_map(move |folder| names.iter().map(move |name| folder.join(name)))
    };
    let mut paths: Vec<_> =
        inside(home.clone(), IN_HOME).chain(inside(cargo_home(environment), IN_CARGO_HOME)).collect();
    paths.extend(LOCATING_VARIABLES.iter().filter_map(|name| environment.path(name)));
    for folder in environment.search_path().filter(|folder| !SYSTEM_BINS.iter().any(|bin| folder == Path::new(bin))) {
        let is_of_application = folder.iter().any(|name| DEPENDENCY_FOLDERS.iter().any(|known| name == *known));
        if folder.starts_with("/opt") && !is_of_application {
            // Such as `/opt/node`. The root counts as a part.
            paths.push(folder.iter().take(3).collect());
        }
        let prefix = folder.parent().filter(|prefix| folder.ends_with("bin") && Some(*prefix) != home.as_deref());
        paths.extend(inside(prefix.map(Path::to_owned), BESIDE_BIN));
        paths.push(folder);
    }
    paths
}

/// What the program at the real path `program` was installed with. The paths may not exist.
pub(crate) fn installation(program: &Path) -> Vec<PathBuf> {
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let prefix = program.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let beside = prefix.into_iter().flat_map(|prefix| BESIDE_BIN.iter().chain(&["bin"]).map(|name| prefix.join(name)));
    packages.map_or_else(|| beside.collect(), |folder| vec![folder.into()])
}
