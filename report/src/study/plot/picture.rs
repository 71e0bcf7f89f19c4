//! Shapes and text in SVG's coordinates, under a title and a key. The same picture goes in a page or in a file.

use askama::Template;
use popops::study::Standing;

use super::Panel;
use crate::table::printable;

pub const WIDTH: f64 = 540.0;
/// Roughly, in the plots' font.
const CHARACTER: f64 = 6.4;
const LINE: f64 = 16.0;
const MARGIN: f64 = 8.0;

// Slide programs know no style sheets, so every colour is an attribute. A page restyles `INK`, `MUTED` and `GRID`.
pub const COLOURS: [&str; 7] = ["#3274d9", "#ee8a2b", "#2ba58a", "#d2588f", "#8a68d6", "#c9b037", "#8d97a6"];
pub const INK: &str = "#1c2330";
pub const MUTED: &str = "#5d6878";
pub const GRID: &str = "#dfe3ea";

#[derive(Template)]
#[template(path = "plot.svg")]
pub struct Picture {
    title: String,
    pub(super) width: f64,
    /// Grows as things are added from the top down.
    pub(super) height: f64,
    shapes: Vec<Shape>,
    labels: Vec<Label>,
}

struct Shape {
    path: String,
    fill: String,
    stroke: &'static str,
    stroke_width: f64,
    tip: String,
}

pub(super) struct Label {
    x: f64,
    y: f64,
    anchor: &'static str,
    text: String,
    pub colour: &'static str,
    is_title: bool,
}

pub fn text_width(text: &str) -> f64 {
    CHARACTER * text.chars().count() as f64
}

pub fn rectangle(x: f64, y: f64, width: f64, height: f64) -> String {
    format!("M{x:.1} {y:.1}h{width:.1}v{height:.1}h{:.1}z", -width)
}

impl Picture {
    pub(super) fn new(title: String, panel: &Panel, width: f64) -> Self {
        let width = width.max(1.3 * text_width(&title)).ceil();
        let mut picture =
            Self { title: printable(&title), width, height: 24.0, shapes: Vec::new(), labels: Vec::new() };
        let heading = picture.label(MARGIN, 16.0, "start", &title);
        (heading.is_title, heading.colour) = (true, INK);
        picture.paragraph(&panel.fixed);
        picture
    }

    /// Whether it needs a page's whole width.
    pub fn is_wide(&self) -> bool {
        self.width > 1.1 * WIDTH
    }

    /// Adds lines of text under everything so far.
    pub fn paragraph(&mut self, text: &str) {
        let mut lines = Vec::<String>::new();
        for word in text.split_whitespace() {
            match lines.last_mut() {
                Some(line) if text_width(line) + text_width(word) < self.width - 2.0 * MARGIN => {
                    *line += &format!(" {word}")
                }
                _ => lines.push(word.into()),
            }
        }
        for line in lines {
            self.width = self.width.max(text_width(&line).ceil());
            self.label(MARGIN, self.height + 11.0, "start", &line);
            self.height += LINE;
        }
    }

    /// Adds the colour of each series, and the mark of each standing that needs one.
    pub(super) fn key(&mut self, panel: &Panel) {
        let named = panel.series.iter().zip(COLOURS).filter(|(series, _)| !series.name.is_empty());
        self.entries(named.map(|(series, colour)| (series.name.as_str(), colour, Standing::Sound)), panel);
    }

    /// Adds only the marks.
    pub(super) fn key_of_marks(&mut self, panel: &Panel) {
        self.entries(std::iter::empty(), panel);
    }

    fn entries<'n>(&mut self, named: impl Iterator<Item = (&'n str, &'static str, Standing)>, panel: &Panel) {
        let marked = [Standing::Extrapolated, Standing::Oversize, Standing::Failed].into_iter();
        let marked =
            marked.filter(|&standing| panel.rows().any(|row| row.measurement.standing() == standing));
        let mut x = f64::INFINITY;
        for (name, colour, standing) in named.chain(marked.map(|standing| (standing.word(), MUTED, standing)))
        {
            let width = text_width(name) + 26.0;
            if x + width > self.width {
                (x, self.height) = (MARGIN, self.height + LINE);
                self.width = self.width.max(width.ceil());
            }
            self.marker(x + 4.0, self.height - 9.0, 4.0, colour, standing, Vec::new());
            self.label(x + 13.0, self.height - 5.0, "start", name);
            x += width;
        }
        self.height += MARGIN;
    }

    pub(super) fn label(&mut self, x: f64, y: f64, anchor: &'static str, text: &str) -> &mut Label {
        let label = Label { x, y, anchor, text: printable(text), colour: MUTED, is_title: false };
        self.labels.push_mut(label)
    }

    pub(super) fn stroke(&mut self, path: String, stroke: &'static str, stroke_width: f64, tip: Vec<String>) {
        let tip = Vec::from_iter(tip.iter().map(|line| printable(line))).join("\n");
        self.shapes.push(Shape { path, fill: "none".into(), stroke, stroke_width, tip });
    }

    pub(super) fn fill(&mut self, path: String, colour: &str, tip: Vec<String>) {
        self.stroke(path, "none", 0.0, tip);
        self.shapes.last_mut().expect("just added").fill = colour.into();
    }

    /// A dot for a sound point, a ring for an extrapolated one, a cross if it does not fit and a square if it failed.
    pub(super) fn marker(
        &mut self,
        x: f64,
        y: f64,
        r: f64,
        colour: &'static str,
        standing: Standing,
        tip: Vec<String>,
    ) {
        let circle =
            |r: f64| format!("M{:.1} {y:.1}a{r} {r} 0 1 0 {d} 0a{r} {r} 0 1 0 -{d} 0z", x - r, d = 2.0 * r);
        match standing {
            Standing::Sound => self.fill(circle(r), colour, tip),
            Standing::Extrapolated => self.stroke(circle(r + 0.5), colour, 1.5, tip),
            Standing::Oversize => {
                let cross = format!("M{:.1} {:.1}l{d} {d}m0 -{d}l-{d} {d}", x - r, y - r, d = 2.0 * r);
                self.stroke(cross, colour, 2.0, tip);
            }
            Standing::Failed => self.stroke(rectangle(x - r, y - r, 2.0 * r, 2.0 * r), colour, 1.5, tip),
        }
    }
}
