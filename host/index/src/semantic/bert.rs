//! A BERT encoder. candle's own comes in a crate of a hundred other models, which takes minutes to build.

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear, ops};
use serde::Deserialize;

/// What a model's `config.json` says.
#[derive(Deserialize)]
pub(super) struct Shape {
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
    /// With the embedding of the first sentence added, since there is no second.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Residual,
    widen: Linear,
    narrowed: Residual,
}

/// Projects a result, adds what it was made from, and normalises the sum.
struct Residual(Linear, LayerNorm);

impl Bert {
    pub fn load(shape: &Shape, weights: &VarBuilder<'_>) -> Result<Self> {
        let weights = if weights.contains_tensor("embeddings.word_embeddings.weight") {
            weights.clone()
        } else {
            weights.pp("bert")
        };
        let (width, own) = (shape.hidden_size, weights.pp("embeddings"));
        let positions = own.get((shape.max_position_embeddings, width), "position_embeddings.weight")?;
        let sentences = own.get((shape.type_vocab_size, width), "token_type_embeddings.weight")?;
        let layer = |at| Layer::load(shape, &weights.pp("encoder.layer").pp(at));
        Ok(Self {
            words: embedding(shape.vocab_size, width, own.pp("word_embeddings"))?,
            positions: positions.broadcast_add(&sentences.get(0)?)?,
            norm: layer_norm(width, shape.layer_norm_eps, own.pp("LayerNorm"))?,
            layers: (0..shape.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// The mean of the tokens' last states. One text at a time needs no padding, so no other can bear on its vector.
    pub fn embed(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let words = self.words.forward(&Tensor::new(tokens, &Device::Cpu)?)?;
        let first = self.norm.forward(&(words + self.positions.narrow(0, 0, tokens.len())?)?)?;
        self.layers.iter().try_fold(first, |states, layer| layer.forward(&states))?.mean(0)?.to_vec1()
    }
}

impl Layer {
    fn load(shape: &Shape, weights: &VarBuilder<'_>) -> Result<Self> {
        let width = shape.hidden_size;
        let attention = |name| linear(width, width, weights.pp("attention.self").pp(name));
        let residual = |inputs, own: VarBuilder<'_>| {
            Result::Ok(Residual(
                linear(inputs, width, own.pp("dense"))?,
                layer_norm(width, shape.layer_norm_eps, own.pp("LayerNorm"))?,
            ))
        };
        Ok(Self {
            heads: shape.num_attention_heads.get(),
            query: attention("query")?,
            key: attention("key")?,
            value: attention("value")?,
            attended: residual(width, weights.pp("attention.output"))?,
            widen: linear(width, shape.intermediate_size, weights.pp("intermediate.dense"))?,
            narrowed: residual(shape.intermediate_size, weights.pp("output"))?,
        })
    }

    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        let by_head =
            |it: &Linear| it.forward(states)?.reshape((tokens, self.heads, ()))?.transpose(0, 1)?.contiguous();
        let affinity =
            (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)? / ((width / self.heads) as f64).sqrt())?;
        let mixed = ops::softmax_last_dim(&affinity)?
            .matmul(&by_head(&self.value)?)?
            .transpose(0, 1)?
            .reshape((tokens, width))?;
        let states = self.attended.forward(&mixed, states)?;
        self.narrowed.forward(&self.widen.forward(&states)?.gelu_erf()?, &states)
    }
}

impl Residual {
    fn forward(&self, result: &Tensor, source: &Tensor) -> Result<Tensor> {
        self.1.forward(&(self.0.forward(result)? + source)?)
    }
}
