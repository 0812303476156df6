//! Compiles the rules files in, so that a new one under `rules/` needs no change to the code.

use std::{env, error::Error, fmt::Write, fs, path::Path};

/// What a rules file calls the compiled-in pack, as in `pack = "…"`.
const PACK_NAME: &str = "openshift";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut names = vec!["rules.toml".to_owned()];
    for entry in fs::read_dir("rules")? {
        names.push(format!("rules/{}", entry?.file_name().display()));
    }
    names.retain(|name| name.ends_with(".toml"));
    names.sort();
    let mut code =
        format!("const PACK_NAME: &str = {PACK_NAME:?};\nconst BUILT_IN: &[(&str, &str)] = &[\n");
    for name in names {
        writeln!(
            code,
            r#"({name:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{name}"))),"#
        )?;
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("built_in.rs"),
        code + "];",
    )?)
}
