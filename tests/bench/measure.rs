use std::time::{Duration, Instant};

/// The median time of each piece of work. They take turns, so that the machine's moods touch all
/// alike, and the first tenth of the rounds only warms them up.
pub fn interleave<const N: usize>(rounds: usize, mut works: [&mut dyn FnMut(); N]) -> [Duration; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (work, samples) in works.iter_mut().zip(&mut samples) {
            let start = Instant::now();
            work();
            samples.push(start.elapsed());
        }
    }
    samples.map(|mut samples| median(&mut samples[rounds / 10..]))
}

pub fn median(samples: &mut [Duration]) -> Duration {
    *samples.select_nth_unstable(samples.len() / 2).1
}

pub enum Target {
    None,
    AtMost(f64),
    AtLeast(f64),
}

pub fn report(what: &str, figure: f64, target: Target, detail: &str) {
    let verdict = match target {
        Target::None => String::new(),
        Target::AtMost(most) => format!("{} {most}", if figure <= most { "within" } else { "MISSES" }),
        Target::AtLeast(least) => format!("{} {least}", if figure >= least { "reaches" } else { "MISSES" }),
    };
    println!("{what:<52} {figure:>7.2}  {verdict:<12} {detail}");
}

/// Reports `time` over `base`.
pub fn compare(what: &str, time: Duration, base: Duration, target: Target) {
    report(what, time.div_duration_f64(base), target, &format!("{time:.1?} against {base:.1?}"));
}
