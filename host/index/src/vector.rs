//! The embedding of a text.

/// A text's embedding, quantized to one byte for each dimension. That ranks as well as four-byte floats do.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Vector {
    pub components: Box<[i8]>,
    /// The Euclidean length, but at least 1, so that a zero vector causes no division by zero.
    length: f32,
}

impl Vector {
    pub fn new(components: Box<[i8]>) -> Self {
        Self { length: dot(&components, &components).sqrt().max(1.0), components }
    }

    /// The cosine similarity of the two vectors, from -1 to 1.
    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.components, &other.components) / (self.length * other.length)
    }
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32
}
