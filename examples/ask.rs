//! `cargo run --release --example ask -- "What is the capital of Australia?" [MODEL]`

use cleanse::{Detector, Error};

fn main() -> Result<(), Error> {
    let mut arguments = std::env::args().skip(1);
    let question = arguments.next().unwrap_or_else(|| "What is the capital of Australia?".into());
    let mut builder = Detector::builder();
    if let Some(model) = arguments.next() {
        builder = builder.model(model);
    }

    let assessment = builder.build()?.ask(question)?;

    match (assessment.answer(), assessment.verdict()) {
        (Some(answer), Some(verdict)) => println!("{:?} is {verdict}", answer.text()),
        _ => println!("no verdict: {:?}", assessment.status()),
    }
    for cluster in assessment.clusters() {
        println!("{:3} × {:?}", cluster.size(), cluster.text());
    }
    println!("Cleanse score: {:?}", assessment.scores().cleanse());
    Ok(())
}
