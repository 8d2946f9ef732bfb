//! A table of right-aligned figures, followed by one column of text that takes what room is left.

use unicode_width::UnicodeWidthStr;

use super::{FAINT, PLAIN, Printout, Text};
use crate::text::counted;

/// Figures are dropped, from the right, until the text has this many columns.
const MIN_TEXT_WIDTH: usize = 34;
/// A kernel needs this many to show the words that tell it from its namesakes too.
const MIN_NAMESAKE_WIDTH: usize = 48;
const INDENT: &str = "  ";

pub struct Table {
    headings: Vec<String>,
    subject: String,
    rows: Vec<(Vec<String>, Text)>,
}

impl Table {
    /// `headings` are those of the figures, most important first; `subject` is that of the text.
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>, subject: &str) -> Table {
        Table {
            headings: headings.into_iter().map(String::from).collect(),
            subject: subject.into(),
            rows: Vec::new(),
        }
    }

    /// Adds a row. Figures that are missing at its end are blank.
    pub fn row(&mut self, figures: impl IntoIterator<Item = String>, text: impl Into<Text>) {
        self.insert(self.rows.len(), figures, text);
    }

    /// The same, as the row with this index.
    pub(crate) fn insert(
        &mut self,
        index: usize,
        figures: impl IntoIterator<Item = String>,
        text: impl Into<Text>,
    ) {
        let mut figures: Vec<_> = figures.into_iter().collect();
        figures.resize(self.headings.len(), String::new());
        self.rows.insert(index, (figures, text.into()));
    }

    /// Adds a row for each of the first `top` items, and one for all the others, which it counts with `noun`.
    ///
    /// `sums` gives the first figures of one item, or of several together. `rest_of_row` gives one item's other figures
    /// and its text.
    pub(crate) fn rows<T, F: IntoIterator<Item = String>>(
        &mut self,
        (items, top, noun): (&[T], usize, &str),
        sums: impl Fn(&[T]) -> F,
        rest_of_row: impl Fn(&T) -> (Vec<String>, Text),
    ) {
        let (shown, others) = items.split_at(top.min(items.len()));
        for item in shown {
            let (figures, text) = rest_of_row(item);
            self.row(sums(std::slice::from_ref(item)).into_iter().chain(figures), text);
        }
        if !others.is_empty() {
            self.row(sums(others), more(others.len(), noun));
        }
    }

    /// Prints it as a paragraph, without the columns that are blank in every row.
    pub fn print(self, out: &mut Printout) {
        if self.rows.is_empty() {
            return;
        }
        let widest =
            |column: usize| self.rows.iter().map(|(figures, _)| figures[column].width()).max().unwrap_or(0);
        let filled = (0..self.headings.len()).filter(|&column| widest(column) > 0);
        let mut columns: Vec<_> =
            filled.map(|column| (column, widest(column).max(self.headings[column].width()))).collect();
        let taken = |columns: &[(usize, usize)]| {
            INDENT.len() + columns.iter().map(|(_, width)| width + 2).sum::<usize>()
        };
        let least = |text: &Text| if text.keeps_end() { MIN_NAMESAKE_WIDTH } else { MIN_TEXT_WIDTH };
        let wanted = self.rows.iter().map(|(_, text)| text.width().min(least(text))).max().unwrap_or(0);
        while columns.len() > 1 && taken(&columns) + wanted > out.width() {
            columns.pop();
        }
        let room = out.width().saturating_sub(taken(&columns));
        let figures = |figures: &[String]| {
            columns.iter().fold(INDENT.to_owned(), |line, &(column, width)| {
                format!("{line}{:>width$}  ", figures[column])
            })
        };
        out.gap();
        out.line(Text::new(FAINT, figures(&self.headings) + &self.subject));
        for (row, text) in self.rows {
            out.line(Text::new(PLAIN, figures(&row)).then(text.fit(room)));
        }
        out.gap();
    }
}

/// The text of the row that sums up what a table leaves out.
pub(crate) fn more(number: usize, noun: &str) -> Text {
    Text::new(FAINT, format!("… {}", counted(number as u64, &format!("more {noun}"))))
}
