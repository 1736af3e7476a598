use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn new_in(claim: &str, passages: &str) -> Vec<String> {
    compare(claim, passages, claim).new.iter().map(|value| value.written.to_owned()).collect()
}

#[test]
fn an_equal_value_in_another_form_is_noted_beside_the_source() {
    for (claim, source, expected) in [
        ("at 2:30 PM", "at 14:30 sharp", "at 14:30 (2:30 PM) sharp"),
        ("by noon", "until 12:00", "until 12:00 (noon)"),
        ("from 5 p.m.", "17:0-21:0", "17:0 (5 p.m.)-21:0"),
        ("for 2 years", "a 24-month term", "a 24-month (2 years) term"),
        ("$48.2 million", "USD 48,213,000", "USD 48,213,000 ($48.2 million)"),
        ("€1.5bn", "1.500.000.000 Euro", "1.500.000.000 Euro (€1.5bn)"),
        ("5.3 pounds", "2.4 kg", "2.4 kg (5.3 pounds)"),
        ("1.8 m wide", "180 cm", "180 cm (1.8 m)"),
        ("at 212 °F", "100 °C", "100 °C (212 °F)"),
        ("at 400°F", "400 degrees F", "400 degrees F (400°F)"),
        ("at 212 degrees Fahrenheit", "100°C", "100°C (212 degrees Fahrenheit)"),
        ("on March 9th", "2026-03-09", "2026-03-09 (March 9th)"),
        ("24 shops", "twenty-four shops", "twenty-four (24) shops"),
        ("$0.35", "35 cents", "35 cents"),
        ("18,50 €", "18.5 euros", "18.5 euros (18,50 €)"),
        ("12% of 2.4 kilograms", "12 per cent, 2.4 kg", "12 per cent, 2.4 kg"),
        ("£60 in 2026", "60 pounds on 2026-03-09", "60 pounds on 2026-03-09"),
    ] {
        let found = compare(claim, source, "");
        assert_eq!((&*found.passages, found.new.len()), (expected, 0), "{claim}");
    }
}

#[test]
fn the_same_digits_with_another_sense_are_new() {
    for (claim, source, expected) in [
        ("2.4 pounds", "2.4 kg", "2.4"),
        ("24 years", "24 months", "24"),
        ("at 8 PM", "at 8:00", "8 PM"),
        ("$48.2 billion", "$48.2 million", "$48.2 billion"),
        ("€30", "$30", "€30"),
        ("September 3, 2026", "2026-03-09", "September 3, 2026"),
        ("in 1989", "in 1990", "1989"),
        ("100 Gbps", "100 Mbps", "100"),
    ] {
        assert_eq!(new_in(claim, source), [expected], "{claim}");
    }
}

#[test]
fn a_sum_a_difference_and_a_multiple_are_worked_out_and_a_wrong_total_is_new() {
    let prices = "Adults pay $14 and children $9.";
    for (claim, sum) in [
        ("Both pay $23.", "$14 + $9 = $23."),
        ("Children pay $5 less.", "$14 - $9 = $5."),
        ("Three adults and a child pay $51.", "3 x $14 + $9 = $51."),
    ] {
        assert_eq!(compare(claim, prices, claim).passages, format!("{prices} {sum}"));
    }
    assert_eq!(new_in("Both pay $24.", prices), ["$24"]);
}

#[test]
fn a_rival_is_named_only_if_it_is_the_one_of_its_kind() {
    let rival =
        |claim: &'static str, piece| compare(claim, piece, "").new[0].beside_rival(claim, piece);
    assert_eq!(rival("It takes 60 days.", "Pay $5 in 14 days."), Some(("60 days", "14 days")));
    assert_eq!(rival("It costs $58.", "Rooms cost $85 or $99."), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_text_has_no_value_that_is_new_to_itself(
        parts in prop::collection::vec(
            prop::sample::select(vec![
                "1", "24", "999999999999", ".", ",", ":", "-", "/", " ", "$", "€", "%", "m", " kg", " pm",
                "May", " two", "é", "万", "°", " to ",
            ]),
            0..12,
        ),
    ) {
        let text = parts.concat();
        prop_assert_eq!(new_in(&text, &text), [""; 0]);
    }
}
