//! GraphQL queries about many things at once. Each thing has its own alias and variables, numbered by its position, so
//! that no repository's name is ever part of a query's text.

const NEWEST: &str = "(first: 1, orderBy: {field: UPDATED_AT, direction: DESC}) { totalCount nodes { id updatedAt } }";
const STATUS: &str = "state reviewDecision mergeable statusCheckRollup { state }";

pub fn of_repositories(positions: &[usize]) -> String {
    query("Sweep", positions, |_| (String::new(), format!("issues{NEWEST} pullRequests{NEWEST}")))
}

pub fn of_pull_requests(positions: &[usize]) -> String {
    query("Watch", positions, |n| {
        (format!("$number{n}: Int! "), format!("pullRequest(number: $number{n}) {{ {STATUS} }}"))
    })
}

/// `part` gives a position's further variables, and the fields to select in its repository.
fn query(name: &str, positions: &[usize], part: impl Fn(usize) -> (String, String)) -> String {
    let (mut variables, mut fields) = (String::new(), String::new());
    for &n in positions {
        let (further, selection) = part(n);
        variables += &format!("$owner{n}: String! $name{n}: String! {further}");
        fields += &format!("r{n}: repository(owner: $owner{n}, name: $name{n}) {{ {selection} }}\n");
    }
    format!("query {name}({variables}) {{\n{fields}}}")
}
