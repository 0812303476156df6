//! What every page shows around its content, and the addresses by which pages lead to each other.

use serde::Deserialize;
use url::form_urlencoded;

/// The periods that can be chosen, in weeks.
pub const PERIODS: [usize; 5] = [4, 13, 26, 52, 104];
const ROWS_PER_PAGE: usize = 100;

/// What an address can choose. An empty text chooses nothing.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Choices {
    pub repository: Option<i64>,
    /// 0 is all time.
    pub weeks: usize,
    pub failure: String,
    pub label: String,
    pub kind: String,
    /// From 1.
    pub page: usize,
}

impl Choices {
    fn address(&self, path: &str) -> String {
        let unless_zero = |number: usize| {
            if number == 0 {
                String::new()
            } else {
                number.to_string()
            }
        };
        let mut query = form_urlencoded::Serializer::new(String::new());
        for (name, value) in [
            (
                "repository",
                self.repository.map(|id| id.to_string()).unwrap_or_default(),
            ),
            ("weeks", unless_zero(self.weeks)),
            ("failure", self.failure.clone()),
            ("label", self.label.clone()),
            ("kind", self.kind.clone()),
            ("page", unless_zero(self.page)),
        ] {
            if !value.is_empty() {
                query.append_pair(name, &value);
            }
        }
        match query.finish().as_str() {
            "" => path.into(),
            query => format!("{path}?{query}"),
        }
    }

    fn without_filters(&self) -> Self {
        Self {
            repository: self.repository,
            weeks: self.weeks,
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub(super) struct Frame {
    pub name: String,
    pub choices: Choices,
    pub repositories: Vec<ListedRepository>,
    pub problems: Vec<String>,
    /// What a file does not tell.
    pub caveats: Vec<String>,
    pub is_undated: bool,
}

pub(super) struct ListedRepository {
    pub id: i64,
    pub name: String,
}

/// One page of a long list.
pub(super) struct Rows<T> {
    pub shown: Vec<T>,
    pub total: usize,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Frame {
    /// Another page, for the same repository and period.
    pub fn to(&self, path: &str) -> String {
        self.choices.without_filters().address(path)
    }

    pub fn to_issue(&self, number: &i64) -> String {
        self.to(&format!("/issues/{number}"))
    }

    pub fn to_failure(&self, id: &str) -> String {
        Choices {
            failure: id.into(),
            ..self.choices.without_filters()
        }
        .address("/issues")
    }

    pub fn to_label(&self, name: &str) -> String {
        Choices {
            label: name.into(),
            ..self.choices.without_filters()
        }
        .address("/issues")
    }

    pub fn to_kind(&self, kind: &str) -> String {
        Choices {
            kind: kind.into(),
            ..self.choices.without_filters()
        }
        .address("/issues")
    }

    /// The chosen page of a list that is at `path`.
    pub fn rows<T>(&self, all: Vec<T>, path: &str) -> Rows<T> {
        let total = all.len();
        let last = total.div_ceil(ROWS_PER_PAGE).max(1);
        let page = self.choices.page.clamp(1, last);
        let address = |page: usize| {
            if (1..=last).contains(&page) {
                Some(
                    Choices {
                        page,
                        ..self.choices.clone()
                    }
                    .address(path),
                )
            } else {
                None
            }
        };
        Rows {
            shown: all
                .into_iter()
                .skip((page - 1) * ROWS_PER_PAGE)
                .take(ROWS_PER_PAGE)
                .collect(),
            total,
            previous: address(page - 1),
            next: address(page + 1),
        }
    }
}
