//! Random numbers and IDs, from the operating system.

pub(crate) fn random() -> u128 {
    let mut bytes = [0; size_of::<u128>()];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    u128::from_le_bytes(bytes)
}

/// An ID that nobody can guess: 128 random bits, in hexadecimal.
pub(crate) fn random_id() -> String {
    format!("{:032x}", random())
}
