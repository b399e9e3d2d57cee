//! Trust policies decide whose words reach an agent.
//!
//! ```
//! use copilotd_sdk::Plugin;
//! use copilotd_sdk::trust::{Facts, TrustPolicy, Verdict};
//!
//! #[derive(serde::Deserialize)]
//! pub struct Team {
//!     members: Vec<String>,
//! }
//!
//! impl Plugin for Team {
//!     const NAME: &'static str = "team";
//! }
//!
//! impl TrustPolicy for Team {
//!     fn decide(&self, facts: &dyn Facts) -> Verdict {
//!         match self.members.contains(&facts.actor().login) {
//!             true => Verdict::Allow("on the team".into()),
//!             false => Verdict::Deny("not on the team".into()),
//!         }
//!     }
//! }
//!
//! copilotd_sdk::export_trust!(Team);
//! ```

use crate::bindings::imports::copilotd::plugin::trust_facts;
pub use crate::bindings::imports::copilotd::plugin::trust_facts::AuthorFilter;
use crate::bindings::trust::exports::copilotd::plugin::trust::Guest;
pub use crate::bindings::trust::exports::copilotd::plugin::trust::Verdict;
use crate::plugin::load;
use crate::{Actor, Error, Exported, Plugin, Role, Subject, WasmHost};

pub trait TrustPolicy: Plugin {
    /// Answer [`Verdict::Unknown`] when a fact could not be had, and the host will ask again.
    fn decide(&self, facts: &dyn Facts) -> Verdict;
}

/// The question being asked.
pub trait Facts {
    /// Who wrote the comment or made the edit.
    fn actor(&self) -> Actor;
    fn subject(&self) -> Subject;
    /// The actor's role in the repository. This may cost a request, so ask last.
    fn role(&self) -> Result<Role, Error>;
    /// Whose subjects the session's rule accepts.
    fn author_filter(&self) -> AuthorFilter;
}

/// Exports a [`TrustPolicy`](crate::trust::TrustPolicy).
#[macro_export]
macro_rules! export_trust {
    ($plugin:ty) => {
        $crate::export_world!(AsTrust<$plugin>, plugin, export_plugin_world);
        $crate::export_world!(Exported<$plugin>, trust, export_trust_world);
    };
}

impl<P: TrustPolicy> Guest for Exported<P> {
    fn decide(settings: String) -> Verdict {
        load::<P>(&settings).map_or_else(Verdict::Unknown, |policy| policy.decide(&WasmHost))
    }
}

impl Facts for WasmHost {
    fn actor(&self) -> Actor {
        trust_facts::get_actor()
    }

    fn subject(&self) -> Subject {
        trust_facts::get_subject()
    }

    fn role(&self) -> Result<Role, Error> {
        trust_facts::get_role()
    }

    fn author_filter(&self) -> AuthorFilter {
        trust_facts::get_author_filter()
    }
}
