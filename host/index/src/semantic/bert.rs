//! A BERT encoder. candle's own comes in a crate of a hundred other models, which takes minutes to build.

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear, ops};
use serde::Deserialize;

/// The fields of a model's `config.json` that the encoder needs.
#[derive(Deserialize)]
pub(super) struct Config {
    pub model_type: String,
    pub hidden_act: String,
    pub hidden_size: usize,
    pub max_position_embeddings: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: std::num::NonZeroUsize,
    layer_norm_eps: f64,
}

pub(super) struct Bert {
    words: Embedding,
    /// The position embeddings, with the embedding of the first token type already added, since an input never has a
    /// second sentence.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

/// One encoder layer: self-attention, and then a feed-forward network.
struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Residual,
    intermediate: Linear,
    output: Residual,
}

/// The end of a sublayer, which projects the sublayer's result, adds its input, and normalises the sum.
struct Residual {
    dense: Linear,
    norm: LayerNorm,
}

impl Bert {
    pub fn load(config: &Config, weights: &VarBuilder<'_>) -> Result<Self> {
        // Some checkpoints put the prefix `bert` before the name of every tensor.
        let weights = if weights.contains_tensor("embeddings.word_embeddings.weight") {
            weights.clone()
        } else {
            weights.pp("bert")
        };
        let width = config.hidden_size;
        let embeddings = weights.pp("embeddings");
        let positions = embeddings.get((config.max_position_embeddings, width), "position_embeddings.weight")?;
        let token_types = embeddings.get((config.type_vocab_size, width), "token_type_embeddings.weight")?;
        let words = embedding(config.vocab_size, width, embeddings.pp("word_embeddings"))?;
        let positions = positions.broadcast_add(&token_types.get(0)?)?;
        let norm = layer_norm(width, config.layer_norm_eps, embeddings.pp("LayerNorm"))?;
        let mut layers = Vec::new();
        for index in 0..config.num_hidden_layers {
            layers.push(Layer::load(config, &weights.pp("encoder.layer").pp(index))?);
        }
        Ok(Self { words, positions, norm, layers })
    }

    /// Embeds one text as the mean of its tokens' last hidden states. A single text needs no padding, so no other text
    /// can affect its vector.
    pub fn embed(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let words = self.words.forward(&Tensor::new(tokens, &Device::Cpu)?)?;
        let positions = self.positions.narrow(0, 0, tokens.len())?;
        let mut states = self.norm.forward(&(words + positions)?)?;
        for layer in &self.layers {
            states = layer.forward(&states)?;
        }
        states.mean(0)?.to_vec1()
    }
}

impl Layer {
    fn load(config: &Config, weights: &VarBuilder<'_>) -> Result<Self> {
        let width = config.hidden_size;
        let attention = weights.pp("attention.self");
        Ok(Self {
            heads: config.num_attention_heads.get(),
            query: linear(width, width, attention.pp("query"))?,
            key: linear(width, width, attention.pp("key"))?,
            value: linear(width, width, attention.pp("value"))?,
            attention_output: Residual::load(config, width, &weights.pp("attention.output"))?,
            intermediate: linear(width, config.intermediate_size, weights.pp("intermediate.dense"))?,
            output: Residual::load(config, config.intermediate_size, &weights.pp("output"))?,
        })
    }

    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let attention = self.self_attention(states)?;
        let attended = self.attention_output.forward(&attention, states)?;
        let intermediate = self.intermediate.forward(&attended)?.gelu_erf()?;
        self.output.forward(&intermediate, &attended)
    }

    /// Multi-head scaled dot-product attention. Both `states` and the result have the shape (tokens, width).
    fn self_attention(&self, states: &Tensor) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        let queries = self.split_heads(&self.query.forward(states)?)?;
        let keys = self.split_heads(&self.key.forward(states)?)?;
        let values = self.split_heads(&self.value.forward(states)?)?;
        let head_width = width / self.heads;
        let scores = (queries.matmul(&keys.t()?)? / (head_width as f64).sqrt())?;
        let per_head = ops::softmax_last_dim(&scores)?.matmul(&values)?;
        per_head.transpose(0, 1)?.reshape((tokens, width))
    }

    /// Reshapes (tokens, width) to (heads, tokens, width / heads).
    fn split_heads(&self, projected: &Tensor) -> Result<Tensor> {
        let (tokens, _width) = projected.dims2()?;
        projected.reshape((tokens, self.heads, ()))?.transpose(0, 1)?.contiguous()
    }
}

impl Residual {
    fn load(config: &Config, input_width: usize, weights: &VarBuilder<'_>) -> Result<Self> {
        Ok(Self {
            dense: linear(input_width, config.hidden_size, weights.pp("dense"))?,
            norm: layer_norm(config.hidden_size, config.layer_norm_eps, weights.pp("LayerNorm"))?,
        })
    }

    fn forward(&self, result: &Tensor, input: &Tensor) -> Result<Tensor> {
        let sum = (self.dense.forward(result)? + input)?;
        self.norm.forward(&sum)
    }
}
