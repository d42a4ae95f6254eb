//! What a tool declares about itself, for the front ends that do not know its type.

use super::Tool;

/// The most that any call of a tool can do to its surroundings. MCP's annotations are made from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// No call changes anything.
    ReadOnly,
    /// A call adds something, and never changes or removes what is there.
    Additive,
    /// A call may overwrite something, but the same call again changes nothing more.
    Idempotent,
    /// A call may change or remove anything that the policy allows.
    Destructive,
}

/// An option that a tool takes over from other tools, unless the program sets it for this tool too.
#[derive(Clone, Copy, Debug)]
pub struct SharedOption {
    /// The option's name as a program spells it, such as `tasksFile`.
    pub name: &'static str,
    /// The [`Tool::NAME`]s of the tools to take it from. The first that has the option wins.
    pub sources: &'static [&'static str],
}

/// The constants of a [`Tool`] as a value.
#[derive(Clone, Copy, Debug)]
pub struct ToolProperties {
    /// [`Tool::NAME`].
    pub name: &'static str,
    /// [`Tool::EFFECT`].
    pub effect: Effect,
    /// [`Tool::HAS_PREVIEW`].
    pub has_preview: bool,
    /// [`Tool::NEEDS_HOST_FUNCTION`].
    pub needs_host_function: bool,
    /// [`Tool::RUNS_ON_CLIENT`].
    pub runs_on_client: bool,
    /// [`Tool::IS_ALWAYS_SERVED`].
    pub is_always_served: bool,
    /// [`Tool::CLIENT_OPTIONS`].
    pub client_options: &'static [&'static str],
    /// [`Tool::INTENT_OPTIONS`].
    pub intent_options: &'static [&'static str],
    /// [`Tool::SHARED_OPTIONS`].
    pub shared_options: &'static [SharedOption],
}

impl ToolProperties {
    /// Collects the constants of `T`.
    pub const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            effect: T::EFFECT,
            has_preview: T::HAS_PREVIEW,
            needs_host_function: T::NEEDS_HOST_FUNCTION,
            runs_on_client: T::RUNS_ON_CLIENT,
            is_always_served: T::IS_ALWAYS_SERVED,
            client_options: T::CLIENT_OPTIONS,
            intent_options: T::INTENT_OPTIONS,
            shared_options: T::SHARED_OPTIONS,
        }
    }
}
