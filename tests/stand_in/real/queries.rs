//! The GitHub plugin's GraphQL queries against GitHub's schema.

use std::path::Path;

use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use copilotd_testkit::real;

#[path = "../../../plugins/github/src/batch.rs"]
mod batch;

fn schema() -> Valid<Schema> {
    let file = real::node_modules().join("@octokit/graphql-schema/schema.graphql");
    Schema::parse_and_validate(std::fs::read_to_string(&file).unwrap(), &file).unwrap()
}

fn check(schema: &Valid<Schema>, query: &str, file: &Path) -> Result<(), String> {
    ExecutableDocument::parse_and_validate(schema, query, file).map(drop).map_err(|invalid| invalid.errors.to_string())
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn every_query_of_the_plugin_fits_the_schema() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../plugins/github/src/queries");
    let files = std::fs::read_dir(&folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "graphql")).collect();
    assert!(!files.is_empty(), "there are no queries in {}", folder.display());
    let schema = schema();
    for file in files {
        check(&schema, &std::fs::read_to_string(&file).unwrap(), &file).unwrap_or_else(|errors| panic!("{errors}"));
    }
    for query in [batch::of_repositories(&[0, 2]), batch::of_pull_requests(&[0, 2])] {
        check(&schema, &query, Path::new("batch.graphql")).unwrap_or_else(|errors| panic!("{errors}"));
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_query_for_a_field_that_does_not_exist_is_rejected() {
    let (schema, file) = (schema(), Path::new("inline.graphql"));
    assert_eq!(check(&schema, "query Viewer { viewer { login } }", file), Ok(()));
    assert!(check(&schema, "query Viewer { viewer { nickname } }", file).unwrap_err().contains("nickname"));
}
