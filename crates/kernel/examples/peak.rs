//! Prints what share of one core's integer peak the products reach, by format and batch size.
//! Each is timed in turns with the peak. Run nothing beside it.

#[cfg(target_arch = "x86_64")]
fn main() {
    x86::report();
}

#[cfg(not(target_arch = "x86_64"))]
fn main() {
    println!("The kernel has no products for this CPU.");
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::sync::atomic::AtomicU32;
    use std::time::Instant;

    use cleanse_kernel::Instructions;
    use cleanse_kernel::dense::Dense;
    use cleanse_kernel::quantized::{Format, Product};

    const BATCHES: [usize; 6] = [1, 8, 16, 32, 128, 512];
    const ROWS: usize = 4096;
    const COLUMNS: usize = 4096;
    const TURNS: usize = 5;

    pub fn report() {
        let Some(on) = Instructions::best() else { return println!("This CPU lacks AVX2.") };
        // No matrix is used twice, so that the weights come from memory, as a model's do.
        let memory = vec![0x11_u8; TURNS * BATCHES.len() * ROWS * COLUMNS * 34 / 32];
        let inputs: Vec<_> = (0..512 * COLUMNS).map(|at| (at % 251) as f32 - 125.0).collect();
        let (mut outputs, mut peaks) = (vec![1.0; 512 * ROWS], Vec::new());
        println!(
            "| % of the peak, by tokens | {} |",
            BATCHES.map(|batch| batch.to_string()).join(" | ")
        );
        println!("| --- |{}", " --: |".repeat(BATCHES.len()));
        let mut row = |title: &str, multiply: &mut dyn FnMut(&[f32], &mut [f32])| {
            let share = |tokens: usize| {
                let turn = |_| {
                    let started = Instant::now();
                    multiply(&inputs[..tokens * COLUMNS], &mut outputs[..tokens * ROWS]);
                    let speed = (tokens * ROWS * COLUMNS) as f64 / started.elapsed().as_secs_f64();
                    peaks.push(peak(on));
                    100.0 * speed / peaks[peaks.len() - 1]
                };
                format!("{:.0}", median((0..TURNS).map(turn).collect()))
            };
            println!("| {title} | {} |", BATCHES.map(share).join(" | "));
        };
        for format in Format::ALL {
            let (width, bytes) = format.block();
            let mut matrices = memory.chunks(ROWS * COLUMNS / width * bytes);
            row(&format!("{format:?}"), &mut |inputs, outputs| {
                let (weights, outputs) =
                    (matrices.next().expect("there are enough"), outputs.as_mut_ptr());
                let product = Product { weights, inputs, outputs, columns: COLUMNS, rows: ROWS };
                // SAFETY: the sizes agree, and the CPU has the instructions.
                unsafe { product.compute(format, on, &AtomicU32::new(0), 1) };
            });
        }
        let layers = [(); TURNS].map(|()| Dense::new(&vec![0.1; ROWS * COLUMNS], &[0.0; ROWS], on));
        let mut layers = layers.iter().cycle();
        row("the judges", &mut |inputs, outputs| {
            layers
                .next()
                .expect("they recur")
                .apply(inputs, outputs, &|count, task| (0..count).for_each(task));
        });
        println!("\nThe peak is {:.0} billion products a second, on {on:?}.", median(peaks) / 1e9);
    }

    /// Products of bytes a second, with nothing but multiplying and adding in registers.
    fn peak(on: Instructions) -> f64 {
        const ROUNDS: usize = 500_000;
        macro_rules! twelve_times {
            ($($line:literal),+) => {
                for _ in 0..ROUNDS {
                    // SAFETY: the CPU has the instructions, and only registers change.
                    unsafe {
                        asm!(".irp sum,0,1,2,3,4,5,6,7,8,9,10,11", $($line),+, ".endr", clobber_abi("C"));
                    }
                }
            };
        }
        let started = Instant::now();
        match on {
            Instructions::Avx2 => {
                twelve_times!("vpmaddubsw ymm12, ymm14, ymm15", r"vpaddw ymm\sum, ymm\sum, ymm12");
            }
            Instructions::Avx512 => {
                twelve_times!("vpmaddubsw zmm12, zmm14, zmm15", r"vpaddw zmm\sum, zmm\sum, zmm12");
            }
            Instructions::Vnni => twelve_times!(r"vpdpbusd zmm\sum, zmm14, zmm15"),
        }
        let width = if on == Instructions::Avx2 { 32 } else { 64 };
        (ROUNDS * 12 * width) as f64 / started.elapsed().as_secs_f64()
    }

    fn median(mut values: Vec<f64>) -> f64 {
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    }
}
