//! The modules import only downwards, in the order in which `lib.rs` lists them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex::regex;

fn rust_files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        return vec![path.with_extension("rs")];
    };
    let mut files = Vec::new();
    for entry in entries {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// The first name of each path that starts at `crate::`.
fn modules_named_in(code: &str) -> Vec<String> {
    let mut modules = Vec::new();
    for path in regex!(r"crate::(\w+|\{[^;]*\})").captures_iter(code) {
        let mut rest = path[1].trim_start_matches('{').to_owned();
        while regex!(r"\{[^{}]*\}").is_match(&rest) {
            rest = regex!(r"\{[^{}]*\}").replace_all(&rest, "").into_owned();
        }
        for item in rest.split(',') {
            modules.extend(
                regex!(r"\w+")
                    .find(item)
                    .map(|name| name.as_str().to_owned()),
            );
        }
    }
    modules
}

#[test]
fn no_module_imports_one_above_it() {
    assert_eq!(
        modules_named_in("use crate::{a::{b, c}, d::E};\ncrate::f::g();"),
        ["a", "d", "f"]
    );
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let mut allowed = Vec::new();
    for module in regex!(r"pub mod (\w+);").captures_iter(&lib) {
        allowed.push(module[1].to_owned());
        for file in rust_files(&src.join(&module[1])) {
            for imported in modules_named_in(&fs::read_to_string(&file).unwrap()) {
                assert!(
                    allowed.contains(&imported),
                    "{} imports {imported}",
                    file.display()
                );
            }
        }
    }
    assert!(allowed.contains(&"cli".to_owned()));
}
