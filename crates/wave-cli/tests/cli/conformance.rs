//! `wave-conformance`.

use crate::Shell;

#[test]
fn the_emulator_conforms_at_every_width() {
    for width in [8, 16, 32, 64] {
        let report =
            Shell::new("conformance").run(&format!("wave-conformance --backend emulator --wave-width {width}"));
        assert!(report.contains(&format!("waves of {width}")), "{report}");
        let rows: Vec<&str> = report.lines().skip_while(|line| !line.starts_with("category")).skip(1).collect();
        assert_eq!(rows.len(), 15, "14 categories and the total:\n{report}");
        assert!(rows.iter().all(|row| row.ends_with("0       0")), "{report}");
    }
}

#[test]
fn a_wrong_choice_is_an_error() {
    let shell = Shell::new("conformance_choices");
    shell.fails("wave-conformance --case nothing", 1, "wave_shuffles");
    shell.fails("wave-conformance --backend abacus", 2, "unknown backend");
    shell.fails("wave-conformance --wave-width 12", 2, "8, 16, 32 or 64");
}
