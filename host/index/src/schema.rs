//! The fields of tantivy's documents.
//!
//! Each tool is a document. Each namespace has one more, which has only `namespace` and `words`.

use tantivy::schema::{FAST, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};

/// The name of the column that holds a tool's position among the tools of its namespace.
pub(crate) const POSITION: &str = "position";

#[derive(Clone, Copy)]
pub(crate) struct Fields {
    /// The namespace as it is, by which its documents are found and deleted.
    pub namespace: Field,
    pub position: Field,
    /// The terms of all that describes the tool, each as often as its part's boost says.
    pub terms: Field,
    /// The terms of the tool's name.
    pub name_terms: Field,
    /// The terms of the tool's namespace.
    pub namespace_terms: Field,
    /// The tool's whole name, in lower case.
    pub whole_name: Field,
    /// Every word of the namespace's tools, unstemmed. Prefixes and typos are looked up here.
    pub words: Field,
}

pub(crate) fn build() -> (Schema, Fields) {
    // Text is cut into words and stemmed before tantivy gets it, so tantivy only splits it at spaces.
    let text = |tokenizer: &str, record: IndexRecordOption| {
        let indexing = TextFieldIndexing::default().set_tokenizer(tokenizer).set_index_option(record);
        TextOptions::default().set_indexing_options(indexing.set_fieldnorms(false))
    };
    let mut schema = Schema::builder();
    let fields = Fields {
        namespace: schema.add_text_field("namespace", text("raw", IndexRecordOption::Basic)),
        position: schema.add_u64_field(POSITION, FAST),
        terms: schema.add_text_field("terms", text("whitespace", IndexRecordOption::WithFreqs)),
        name_terms: schema.add_text_field("name_terms", text("whitespace", IndexRecordOption::Basic)),
        namespace_terms: schema.add_text_field("namespace_terms", text("whitespace", IndexRecordOption::Basic)),
        whole_name: schema.add_text_field("whole_name", text("raw", IndexRecordOption::Basic)),
        words: schema.add_text_field("words", text("whitespace", IndexRecordOption::Basic)),
    };
    (schema.build(), fields)
}
