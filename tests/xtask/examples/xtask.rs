use anyhow::bail;

const USAGE: &str = "usage: cargo xtask <task>
    bench-fleet      measure four daemons against one, on a real PostgreSQL
bench [NAME...]  measure the release binary against the GitHub stand-in, beside the real gh
  plugins          rebuild the components in plugins/dist
  plugins --check  rebuild them and compare the bytes, changing nothing
  clippy-plugins   lint the plugins and the SDK for WebAssembly
  lint-scripts     run shellcheck, actionlint, ruff and mypy
  test-real [NAME] run the tests that need real programs, installing those first
  tools            only install them, and print the variables that the tests find them by";

fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bench-fleet"] => xtask::bench::fleet(),
        ["bench", ref scenarios @ ..] => xtask::bench::run(scenarios),
        ["plugins"] => xtask::components::rebuild(),
        ["plugins", "--check"] => xtask::components::compare(),
        ["clippy-plugins"] => xtask::components::lint(),
        ["lint-scripts"] => xtask::scripts::lint(),
        ["test-real", ref filters @ ..] => xtask::real::test(filters),
        ["tools"] => {
            xtask::real::install().map(|all| all.iter().for_each(|(name, path)| println!("{name}={}", path.display())))
        }
        _ => bail!("{USAGE}"),
    }
}
