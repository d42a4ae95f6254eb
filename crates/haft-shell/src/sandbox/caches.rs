//! Package managers get a private, writable cache, since the user's own would carry a command's changes out of the
//! sandbox. With namespaces it shows the entries of the user's cache as well.

use std::path::{Path, PathBuf};
use std::{fs, io};

use haft_supervisor::Overlay;

use super::{PathRules, Tier};
use crate::{Environment, system};
use haft_policy::network::Network;

struct PackageCache {
    /// The variable that tells the package manager where its cache is.
    variable: &'static str,
    /// Beneath the private cache folder.
    name: &'static str,
    /// The user's own cache.
    existing: PathBuf,
    /// The folders in it that hold packages, and no credentials.
    shared: &'static [&'static str],
    /// Files of settings in the user's cache, which the private one links to.
    settings: &'static [&'static str],
    /// Whether commands use the user's own cache, read-only, when they have no network.
    is_for_downloads: bool,
}

/// The private caches of one sandbox instance.
pub(crate) struct PackageCaches {
    folder: PathBuf,
    caches: Vec<PackageCache>,
    npm_settings: Option<PathBuf>,
    needs_proxy: bool,
}

impl PackageCaches {
    /// Decides what the caches are, and creates nothing. A cache that the policy makes writable is left where it is.
    pub fn new(folder: PathBuf, environment: &Environment, rules: PathRules, network: &Network) -> Self {
        let home =
            environment.path("HOME").and_then(|home| fs::canonicalize(home).ok()).unwrap_or_else(|| folder.clone());
        let cache = |variable, name, default: &str, shared| {
            let existing = environment.path(variable).unwrap_or_else(|| home.join(default));
            PackageCache { variable, name, existing, shared, settings: &[], is_for_downloads: false }
        };
        let mut caches = vec![
            cache("npm_config_cache", "npm", ".npm", &["_cacache"]),
            cache("BUN_INSTALL_CACHE_DIR", "bun", ".bun/install/cache", &[]),
            cache("XDG_CACHE_HOME", "xdg", ".cache", &["go-build", "ms-playwright", "node/corepack", "pip", "uv"]),
        ];
        // Offline, these two work from a cache that they cannot write, and their builds depend on its path.
        if *network != Network::Off {
            let settings = &["config", "config.toml"];
            caches.push(PackageCache {
                settings,
                is_for_downloads: true,
                ..cache("CARGO_HOME", "cargo", ".cargo", &["git", "registry"])
            });
            caches.push(PackageCache { is_for_downloads: true, ..cache("GOMODCACHE", "go/mod", "go/pkg/mod", &[""]) });
        }
        caches.retain(|cache| !rules.allow_write.iter().any(|rule| rule.covers(&cache.existing)));
        for cache in &mut caches {
            let real = fs::canonicalize(&cache.existing).unwrap_or_else(|_| cache.existing.clone());
            if rules.deny_read.iter().any(|rule| rule.covers(&real) || rule.reaches_into(&real)) {
                cache.shared = &[];
            }
        }
        let npmrc = home.join(".npmrc");
        let has_own_rule = rules.allow_read.iter().chain(rules.deny_read).any(|rule| rule.covers(&npmrc));
        let npm_settings = (!has_own_rule && npmrc.is_file()).then_some(npmrc);
        Self { folder, caches, npm_settings, needs_proxy: network.proxy_rules().is_some() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The mounts that show the user's cached packages in the private caches.
    pub fn overlays(&self) -> Vec<Overlay> {
        let mut overlays = Vec::new();
        for cache in &self.caches {
            for part in cache.shared {
                // Collecting the components drops a trailing slash, with which a link would be followed.
                let existing: PathBuf = cache.existing.join(part).components().collect();
                let at: PathBuf = self.folder.join(cache.name).join(part).components().collect();
                // A link here might be a command's, if the cache lies in a folder that was once writable.
                if fs::symlink_metadata(&existing).is_ok_and(|metadata| metadata.is_dir()) {
                    overlays.push(Overlay { existing: existing.into(), at: at.into() });
                }
            }
        }
        overlays
    }

    /// Makes the folders, before any command runs, and gives the variables that point to them.
    pub fn create(&self, tier: Tier) -> io::Result<Vec<(&'static str, PathBuf)>> {
        fs::create_dir_all(&self.folder)?;
        let mut variables = Vec::new();
        let is_offline = self.needs_proxy && !tier.has_proxy();
        for cache in self.caches.iter().filter(|cache| !(is_offline && cache.is_for_downloads)) {
            let private = self.folder.join(cache.name);
            fs::create_dir_all(&private)?;
            for name in cache.settings.iter().filter(|name| cache.existing.join(name).is_file()) {
                system::create_link(&cache.existing.join(name), &private.join(name))?;
            }
            variables.push((cache.variable, private));
        }
        if let Some(npmrc) = &self.npm_settings {
            match fs::read_to_string(npmrc) {
                Ok(settings) => {
                    let copy = self.folder.join("npmrc");
                    fs::write(&copy, registry_settings(&settings))?;
                    variables.push(("npm_config_userconfig", copy));
                }
                Err(error) => tracing::debug!(file = ?npmrc, %error, "could not read npm's settings"),
            }
        }
        Ok(variables)
    }
}

/// The lines of an `.npmrc` that say where packages come from and how they are saved. Any other may be a secret.
fn registry_settings(npmrc: &str) -> String {
    const HARMLESS: [&str; 9] = [
        "audit",
        "fund",
        "ignore-scripts",
        "legacy-peer-deps",
        "omit-lockfile-registry-resolved",
        "package-lock",
        "save-exact",
        "save-prefix",
        "update-notifier",
    ];
    let is_harmless = |line: &&str| {
        line.split_once('=').is_some_and(|(key, value)| match key.trim() {
            key if key == "registry" || (key.starts_with('@') && key.ends_with(":registry")) => !value.contains('@'),
            key => HARMLESS.contains(&key),
        })
    };
    npmrc.lines().filter(is_harmless).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn npm_keeps_its_registries_and_loses_its_tokens() {
        let kept =
            "registry=https://npm.example.com/\n@team:registry = https://team.example.com/\nignore-scripts=true\n";
        let secret = "//npm.example.com/:_authToken=t\n_auth=t\n@old:registry=https://me:t@example.com/\nkey=t\n";
        assert_eq!(registry_settings(&[secret, kept].concat()), kept);
    }
}
