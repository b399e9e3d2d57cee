//! Where the API of each kind of GitHub host lives.

#[derive(Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoints {
    pub origin: String,
    /// The origin of the web pages.
    pub site: String,
    pub rest: String,
    pub graphql: String,
}

impl Default for Endpoints {
    fn default() -> Endpoints {
        Endpoints::on_api_host("https", "github.com")
    }
}

impl Endpoints {
    fn on_api_host(scheme: &str, host: &str) -> Endpoints {
        let origin = format!("{scheme}://api.{host}");
        Endpoints {
            rest: origin.clone(),
            graphql: format!("{origin}/graphql"),
            site: format!("{scheme}://{host}"),
            origin,
        }
    }
}

impl TryFrom<String> for Endpoints {
    type Error = String;

    fn try_from(typed: String) -> Result<Endpoints, String> {
        let url = typed.trim().to_ascii_lowercase();
        let (scheme, rest) = url.split_once("://").unwrap_or(("https", &url));
        let host = rest.trim_end_matches('/').trim_end_matches("/api/v3");
        if host.is_empty() || host.contains(['/', '@', '?', '#', ' ']) || !matches!(scheme, "http" | "https") {
            return Err("`url` must be the address of a GitHub host, such as https://github.example.com".into());
        }
        Ok(match host.trim_start_matches("api.").trim_start_matches("www.") {
            "github.com" => Endpoints::default(),
            // The name under which `gh` reaches a development server.
            site @ "github.localhost" => Endpoints::on_api_host("http", site),
            site if site.ends_with(".ghe.com") => Endpoints::on_api_host("https", site),
            _ => {
                let origin = format!("{scheme}://{host}");
                Endpoints {
                    rest: format!("{origin}/api/v3"),
                    graphql: format!("{origin}/api/graphql"),
                    site: origin.clone(),
                    origin,
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_host_has_its_own_layout() {
        for (typed, rest, graphql) in [
            ("github.com", "https://api.github.com", "https://api.github.com/graphql"),
            ("https://api.GitHub.com/", "https://api.github.com", "https://api.github.com/graphql"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
            ("git.example.com", "https://git.example.com/api/v3", "https://git.example.com/api/graphql"),
            ("http://git.test:81/api/v3/", "http://git.test:81/api/v3", "http://git.test:81/api/graphql"),
        ] {
            let endpoints = Endpoints::try_from(typed.to_owned()).unwrap();
            assert_eq!((endpoints.rest.as_str(), endpoints.graphql.as_str()), (rest, graphql));
        }
    }

    #[test]
    fn anything_but_a_host_is_refused() {
        for typed in ["", "https://github.com/acme/app", "ssh://github.com", "https://user@github.com"] {
            assert!(Endpoints::try_from(typed.to_owned()).is_err(), "{typed}");
        }
    }
}
