//! The embedding model, which turns a text into a vector.

use std::error::Error;
use std::fs;
use std::path::Path;

use candle_core::{DType, Device, safetensors};
use candle_nn::VarBuilder;
use tokenizers::Tokenizer;
use toolcrib_core::{Result, ToolError};

use super::bert::{Bert, Config};
use crate::vector::Vector;

/// The files that a model's folder has to hold.
pub const MODEL_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const MAX_FILE_BYTES: u64 = 1 << 30;

pub(super) struct Model {
    tokenizer: Tokenizer,
    bert: Bert,
    /// The most tokens that the model accepts.
    max_input_tokens: usize,
    /// The number of dimensions in the model's vectors.
    pub width: usize,
    /// The hash of all the model's files.
    pub digest: blake3::Hash,
}

impl Model {
    pub fn load(folder: &Path) -> Result<Self> {
        Self::read(folder).map_err(|cause| {
            // Only the first line is kept, because candle may add a backtrace.
            let cause = cause.to_string().lines().next().unwrap_or_default().to_owned();
            ToolError::failed(format!("the model in {} cannot be used: {cause}", folder.display()))
        })
    }

    fn read(folder: &Path) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let [config_file, tokenizer_file, weights_file] = MODEL_FILES;
        let mut hasher = blake3::Hasher::new();

        let config = match serde_json::from_slice::<Config>(&read_and_hash(folder, config_file, &mut hasher)?) {
            Ok(config) if config.model_type == "bert" && config.hidden_act == "gelu" => config,
            _ => return Err("it is no BERT model, as all-MiniLM-L6-v2 is".into()),
        };

        let mut tokenizer = Tokenizer::from_bytes(read_and_hash(folder, tokenizer_file, &mut hasher)?)?;
        tokenizer.with_padding(None).with_truncation(None)?;

        let tensors = safetensors::load_buffer(&read_and_hash(folder, weights_file, &mut hasher)?, &Device::Cpu)?;
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        Ok(Self {
            tokenizer,
            bert: Bert::load(&config, &weights)?,
            width: config.hidden_size,
            max_input_tokens: config.max_position_embeddings,
            digest: hasher.finalize(),
        })
    }

    /// Embeds `text`. Only its first `max_tokens` tokens count, including the two that mark the start and the end.
    pub fn embed(&self, text: &str, max_tokens: usize) -> Result<Vector> {
        let mut tokens = self.tokenizer.encode_fast(text, true).map_err(ToolError::internal)?.get_ids().to_vec();
        let end_marker = tokens.pop();
        tokens.truncate(max_tokens.min(self.max_input_tokens).saturating_sub(1));
        if let Some(end_marker) = end_marker {
            tokens.push(end_marker);
        }
        let embedding = self.bert.embed(&tokens).map_err(ToolError::internal)?;
        Ok(quantize(&embedding))
    }
}

/// Reads one of the model's files, and adds its bytes to `hasher`.
fn read_and_hash(folder: &Path, name: &str, hasher: &mut blake3::Hasher) -> Result<Vec<u8>, String> {
    let path = folder.join(name);
    if let Ok(metadata) = path.metadata()
        && (!metadata.is_file() || metadata.len() > MAX_FILE_BYTES)
    {
        return Err(format!("{name} is no file of at most 1 GiB"));
    }
    let bytes = fs::read(path).map_err(|cause| format!("{name}: {cause}"))?;
    hasher.update(&bytes);
    Ok(bytes)
}

/// Scales `embedding` so that its largest component just fits in an `i8`, and rounds each component.
fn quantize(embedding: &[f32]) -> Vector {
    // Starting above zero avoids a division by zero.
    let largest = embedding.iter().map(|component| component.abs()).fold(f32::MIN_POSITIVE, f32::max);
    let scaled = embedding.iter().map(|component| (component / largest * f32::from(i8::MAX)).round() as i8);
    Vector::new(scaled.collect())
}
