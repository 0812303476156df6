//! Rules come in layers: the common ones, the operator's or the pack, then a repository's.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Deserialize;
use toml::{
    Table, Value,
    de::{DeTable, Deserializer},
};

use super::{
    problem::{Place, Problem, Problems, RulesText, from_toml},
    responses::Response,
    schema::{RulesFile, SignatureSpec},
};

include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

const COMMON: &str = "rules/common.toml";
const PACK: &str = "rules.toml";
const NO_PACK: &str = "none";
const SIZE_LIMIT: usize = 1 << 20;

/// A rules file that is compiled in, by its path in the project.
pub fn built_in(name: &str) -> Option<Arc<RulesText>> {
    let (name, text) = BUILT_IN.iter().find(|(path, _)| *path == name)?;
    Some(Arc::new(RulesText {
        name: (*name).into(),
        text: (*text).into(),
        built_in: true,
    }))
}

#[derive(Clone)]
pub(super) struct File {
    pub source: Arc<RulesText>,
    pub parsed: Arc<RulesFile>,
    /// All but the signatures and responses, which merge by id rather than by key.
    pub settings: Table,
}

impl File {
    fn parse(source: Arc<RulesText>) -> Result<Self, Problem> {
        if source.text.len() > SIZE_LIMIT {
            return Err(from_toml(
                &source,
                None,
                "the file is over 1 MiB; split it with `include`",
            ));
        }
        let problem = |error: toml::de::Error| from_toml(&source, error.span(), error.message());
        let mut document = DeTable::parse(&source.text).map_err(problem)?;
        let parsed =
            RulesFile::deserialize(Deserializer::from(document.clone())).map_err(problem)?;
        document.get_mut().remove("signatures");
        document.get_mut().remove("responses");
        let settings = Table::deserialize(Deserializer::from(document)).map_err(problem)?;
        Ok(Self {
            source,
            parsed: Arc::new(parsed),
            settings,
        })
    }

    pub fn place(&self, start: usize) -> Place {
        Place {
            source: self.source.clone(),
            start,
        }
    }
}

/// One rules file with the files that it includes.
#[derive(Clone)]
pub struct Layer {
    pub(super) files: Vec<File>,
}

impl Layer {
    /// `read` fetches an included file by the path written in `include`.
    pub fn parse(
        source: Arc<RulesText>,
        read: impl Fn(&str) -> Result<Arc<RulesText>, String>,
    ) -> Result<Self, Problems> {
        let main = File::parse(source)?;
        let mut texts = Vec::new();
        for path in &main.parsed.include {
            let unreadable = |error| {
                main.place(0)
                    .problem(path, format!("cannot include `{path}`: {error}"))
            };
            texts.push(read(path).map_err(unreadable)?);
        }
        let included: Vec<_> = texts.into_par_iter().map(File::parse).collect();
        let mut files = vec![main];
        for file in included {
            let file = file?;
            if !file.parsed.include.is_empty() {
                return Err(file
                    .place(0)
                    .problem("include", "only the main file can include others")
                    .into());
            }
            files.push(file);
        }
        Ok(Self { files })
    }

    /// Rules that can include no file.
    pub fn of_text(name: &str, text: &str) -> Result<Self, Problems> {
        Self::parse(RulesText::new(name, text), |_| {
            Err("these rules can include no file".into())
        })
    }

    /// The paths that a file includes, for a caller that must fetch them beforehand.
    pub fn includes(source: &Arc<RulesText>) -> Vec<String> {
        File::parse(source.clone())
            .map(|file| file.parsed.include.clone())
            .unwrap_or_default()
    }

    fn compiled_in(name: &str) -> Self {
        let read = |name: &str| built_in(name).ok_or_else(|| "it is not compiled in".to_owned());
        Self::parse(read(name).expect("a built-in file"), read)
            .unwrap_or_else(|problems| panic!("{problems}"))
    }

    fn main_file(&self) -> &File {
        &self.files[0]
    }

    /// A layer with a subject is a pack.
    pub(super) fn is_pack(&self) -> bool {
        self.files
            .iter()
            .any(|file| !file.parsed.subject.is_empty())
    }

    pub(super) fn defines_field(&self, name: &str) -> bool {
        self.files
            .iter()
            .any(|file| file.parsed.fields.contains_key(name))
    }

    pub(super) fn defines_evidence(&self) -> bool {
        self.files
            .iter()
            .any(|file| file.settings.contains_key("evidence"))
    }

    pub(super) fn responses(&self) -> Vec<Response> {
        let mut responses = Vec::new();
        for file in &self.files {
            for spanned in &file.parsed.responses {
                responses.push(Response {
                    spec: spanned.get_ref().clone(),
                    place: file.place(spanned.span().start),
                });
            }
        }
        responses
    }

    /// Each signature, with the place where it starts.
    pub(super) fn signatures(&self) -> impl Iterator<Item = (&SignatureSpec, Place)> {
        self.files.iter().flat_map(|file| {
            file.parsed
                .signatures
                .iter()
                .map(|spanned| (spanned.get_ref(), file.place(spanned.span().start)))
        })
    }
}

/// The layers in force, lowest first.
#[derive(Clone)]
pub struct Stack {
    pub(super) layers: Vec<Layer>,
    /// A layer named the pack, so every report is taken to be on its subject.
    pub(super) pack_chosen: bool,
}

impl Stack {
    fn common() -> Self {
        Self {
            layers: vec![Layer::compiled_in(COMMON)],
            pack_chosen: false,
        }
    }

    /// The default: the pack over the common rules.
    pub fn pack() -> Self {
        let mut stack = Self::common();
        stack.layers.push(Layer::compiled_in(PACK));
        stack
    }

    /// The operator's file, which stands in place of the pack unless it names it.
    pub fn operator(layer: Layer) -> Result<Self, Problems> {
        Self::common().overlaid(layer)
    }

    /// The same for rules that include no file.
    pub fn of_text(name: &str, text: &str) -> Result<Self, Problems> {
        Self::operator(Layer::of_text(name, text)?)
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.files().any(|file| file.source.name == name)
    }

    /// These rules with another layer over them. The layer's `pack` says what of them stays.
    pub fn overlaid(&self, layer: Layer) -> Result<Self, Problems> {
        let main = layer.main_file();
        let mut stack = match main.parsed.pack.as_deref() {
            None => self.clone(),
            Some(NO_PACK) => Self::common(),
            Some(name) if name.eq_ignore_ascii_case(PACK_NAME) => {
                let has_pack = self.layers.iter().any(Layer::is_pack);
                let mut stack = if has_pack { self.clone() } else { Self::pack() };
                stack.pack_chosen = true;
                stack
            }
            Some(name) => {
                let message =
                    format!("unknown pack `{name}`; expected \"{PACK_NAME}\" or \"{NO_PACK}\"");
                return Err(main.place(0).problem(name, message).into());
            }
        };
        stack.layers.push(layer);
        Ok(stack)
    }

    /// Whether a file that is not compiled in may hold a regex.
    pub(super) fn may_add_regex(&self) -> bool {
        self.files()
            .any(|file| !file.source.built_in && file.source.text.contains("regex"))
    }

    pub(super) fn files(&self) -> impl DoubleEndedIterator<Item = &File> {
        self.layers.iter().flat_map(|layer| &layer.files)
    }

    /// Everything but the signatures and responses, with higher layers winning key by key.
    pub(super) fn settings(&self) -> Result<RulesFile, Problem> {
        let mut merged = Table::new();
        for file in self.files() {
            merge(&mut merged, file.settings.clone());
        }
        merged
            .try_into()
            .map_err(|error: toml::de::Error| self.locate("").problem("", error.message()))
    }

    /// The highest file that holds `needle`, else the top one.
    pub(super) fn locate(&self, needle: &str) -> Place {
        let top = self.layers[self.layers.len() - 1].main_file();
        self.files()
            .rfind(|file| file.source.text.contains(needle))
            .unwrap_or(top)
            .place(0)
    }
}

fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}
