//! From text to a vector.

use std::error::Error;
use std::fs;
use std::path::Path;

use candle_core::{DType, Device, safetensors};
use candle_nn::VarBuilder;
use tokenizers::Tokenizer;
use toolcrib_core::{Result, ToolError};

use super::bert::{Bert, Shape};

/// What a model's folder has to hold.
pub const MODEL_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const MAX_FILE: u64 = 1 << 30;

pub(super) struct Model {
    tokenizer: Tokenizer,
    bert: Bert,
    /// The most tokens that it takes.
    positions: usize,
    pub width: usize,
    /// Of all its files.
    pub digest: blake3::Hash,
}

/// A direction, in a byte for each dimension. That ranks as well as four.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Vector {
    pub parts: Box<[i8]>,
    length: f32,
}

impl Vector {
    pub fn new(parts: Box<[i8]>) -> Self {
        Self { length: dot(&parts, &parts).sqrt().max(1.0), parts }
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.parts, &other.parts) / (self.length * other.length)
    }
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32
}

impl Model {
    pub fn load(folder: &Path) -> Result<Self> {
        Self::read(folder).map_err(|cause| {
            // candle may add a backtrace.
            let cause = cause.to_string().lines().next().unwrap_or_default().to_owned();
            ToolError::failed(format!("the model in {} cannot be used: {cause}", folder.display()))
        })
    }

    fn read(folder: &Path) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let mut hasher = blake3::Hasher::new();
        let [config, tokenizer, weights] = MODEL_FILES.map(|name| {
            let path = folder.join(name);
            match path.metadata() {
                Ok(it) if !it.is_file() || it.len() > MAX_FILE => Err(format!("{name} is no file of at most 1 GiB")),
                _ => {
                    fs::read(path).inspect(|bytes| _ = hasher.update(bytes)).map_err(|cause| format!("{name}: {cause}"))
                }
            }
        });
        let shape = serde_json::from_slice(&config?)
            .ok()
            .filter(|it: &Shape| it.model_type == "bert" && it.hidden_act == "gelu");
        let shape = shape.ok_or("it is no BERT model, as all-MiniLM-L6-v2 is")?;
        let mut tokenizer = Tokenizer::from_bytes(tokenizer?)?;
        tokenizer.with_padding(None).with_truncation(None)?;
        let weights =
            VarBuilder::from_tensors(safetensors::load_buffer(&weights?, &Device::Cpu)?, DType::F32, &Device::Cpu);
        Ok(Self {
            tokenizer,
            bert: Bert::load(&shape, &weights)?,
            width: shape.hidden_size,
            positions: shape.max_position_embeddings,
            digest: hasher.finalize(),
        })
    }

    /// Only the first `max_tokens` count, the two that mark the start and the end included.
    pub fn embed(&self, text: &str, max_tokens: usize) -> Result<Vector> {
        let mut tokens = self.tokenizer.encode_fast(text, true).map_err(ToolError::internal)?.get_ids().to_vec();
        let end = tokens.pop();
        tokens.truncate(max_tokens.min(self.positions).saturating_sub(1));
        tokens.extend(end);
        let exact = self.bert.embed(&tokens).map_err(ToolError::internal)?;
        let largest = exact.iter().fold(f32::MIN_POSITIVE, |largest, part| part.abs().max(largest));
        Ok(Vector::new(exact.iter().map(|part| (part / largest * 127.0).round() as i8).collect()))
    }
}
