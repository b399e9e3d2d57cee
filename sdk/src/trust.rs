//! Trust policies decide whose words reach an agent.
//!
//! ```
//! use copilotd_sdk::testing::FakeTrustFacts;
//! use copilotd_sdk::trust::{Facts, TrustPolicy, Verdict};
//! use copilotd_sdk::{Error, Plugin};
//!
//! #[derive(serde::Deserialize)]
//! pub struct Listed {}
//!
//! impl Plugin for Listed {
//!     const NAME: &'static str = "listed";
//! }
//!
//! impl TrustPolicy for Listed {
//!     fn decide(&self, facts: &dyn Facts) -> Result<Verdict, Error> {
//!         let list = facts.read_file("MAINTAINERS")?.unwrap_or_default();
//!         let is_listed = facts.is_on_code_host() && list.lines().any(|login| facts.actor().is(login));
//!         Ok(Verdict::allow_if(is_listed, "in MAINTAINERS"))
//!     }
//! }
//!
//! copilotd_sdk::export_trust!(Listed);
//!
//! let facts = FakeTrustFacts::about("stranger").with_file("MAINTAINERS", "maintainer\n");
//! assert_eq!(Listed {}.decide(&facts), Ok(Verdict::Deny("is not in MAINTAINERS".into())));
//! ```

use crate::bindings::imports::copilotd::plugin::trust_facts;
pub use crate::bindings::imports::copilotd::plugin::trust_facts::AuthorFilter;
use crate::bindings::trust::exports::copilotd::plugin::trust::Guest;
pub use crate::bindings::trust::exports::copilotd::plugin::trust::Verdict;
use crate::plugin::{facts, load};
use crate::{Actor, Error, Exported, Plugin, Role, Subject, WasmHost};

pub trait TrustPolicy: Plugin {
    /// Decides whether to trust the actor. An error, such as a fact that could not be read, counts as
    /// [`Verdict::Unknown`], and the host asks again later. A denial is final for that comment.
    fn decide(&self, facts: &dyn Facts) -> Result<Verdict, Error>;
}

impl Verdict {
    /// Allows if `holds`, and denies otherwise. The operator sees "is `what`" or "is not `what`" as the reason.
    pub fn allow_if(holds: bool, what: &str) -> Verdict {
        if holds { Verdict::Allow(format!("is {what}")) } else { Verdict::Deny(format!("is not {what}")) }
    }
}

/// What a trust policy can learn about the comment or edit in question.
pub trait Facts {
    /// Who wrote the comment or made the edit.
    fn actor(&self) -> Actor;
    fn repo(&self) -> String;
    /// False for a comment on a tracker whose code is on another source. The logins in the code's files may be other
    /// people there.
    fn is_on_code_host(&self) -> bool;
    /// The session's subject. If the comment is on another source, the subject has no author and no assignees.
    fn subject(&self) -> Subject;
    /// The actor's role in the repository. This may cost a request, so ask last.
    fn role(&self) -> Result<Role, Error>;
    /// Whose subjects the session's rule accepts.
    fn author_filter(&self) -> AuthorFilter;
    /// A text file of at most 1 MiB, as it is now on the default branch of the code.
    fn read_file(&self, path: &str) -> Result<Option<String>, Error>;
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
        let decided = load::<P>(&settings).and_then(|policy| {
            policy.decide(&WasmHost).map_err(|error| match error {
                Error::Transient(why) => why,
                other => other.to_string(),
            })
        });
        decided.unwrap_or_else(Verdict::Unknown)
    }
}

impl Facts for WasmHost {
    facts! {
        actor -> Actor = trust_facts::get_actor;
        repo -> String = trust_facts::get_repo;
        is_on_code_host -> bool = trust_facts::is_on_code_host;
        subject -> Subject = trust_facts::get_subject;
        role -> Result<Role, Error> = trust_facts::get_role;
        author_filter -> AuthorFilter = trust_facts::get_author_filter;
    }

    fn read_file(&self, path: &str) -> Result<Option<String>, Error> {
        trust_facts::read_file(path)
    }
}
