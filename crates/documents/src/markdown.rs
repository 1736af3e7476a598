//! Writing the shapes that every format has.

use itertools::Itertools;

/// The first row is the header. One row or one column is no table, and becomes paragraphs.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows =
        rows.iter().filter(|row| row.iter().any(|cell| !cell.trim().is_empty())).collect_vec();
    let is_used = |&at: &usize| {
        rows.iter().any(|row| row.get(at).is_some_and(|cell| !cell.trim().is_empty()))
    };
    let used =
        (0..rows.iter().map(|row| row.len()).max().unwrap_or(0)).filter(is_used).collect_vec();
    if rows.len() < 2 || used.len() < 2 {
        return rows.iter().map(|row| row.join(" ").trim().to_owned() + "\n\n").collect();
    }
    let line = |row: &Vec<String>| {
        let cell = |&at: &usize| {
            row.get(at)
                .map_or(String::new(), |cell| cell.split_whitespace().join(" ").replace('|', "\\|"))
        };
        format!("| {} |\n", used.iter().map(cell).join(" | "))
    };
    // Two columns whose first row has a number are keys and their values, with no header.
    let is_keyed = used.len() == 2
        && rows[0].get(used[1]).is_some_and(|value| {
            value.contains(char::is_numeric) && value.trim().parse::<u16>().is_err()
        });
    let header = if is_keyed { line(&Vec::new()) } else { line(rows[0]) };
    let body = rows[usize::from(!is_keyed)..]
        .iter()
        .filter(|row| is_keyed || **row != rows[0])
        .map(|row| line(row));
    format!("{header}|{}\n{}\n", " --- |".repeat(used.len()), body.collect::<String>())
}

pub fn heading(level: usize, text: &str) -> String {
    format!("{} {}\n\n", "#".repeat(level.clamp(1, 6)), text.split_whitespace().join(" "))
}

pub fn sheet(name: &str, rows: &[Vec<String>]) -> String {
    let tables = tables(rows);
    if tables.is_empty() { tables } else { heading(1, name) + &tables }
}

/// A blank row parts two tables, and a lone cell above one is its title.
pub fn tables(rows: &[Vec<String>]) -> String {
    let filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.trim().is_empty()).count();
    let mut runs: Vec<Vec<Vec<String>>> = Vec::new();
    for run in rows.split(|row| filled(row) == 0).filter(|run| !run.is_empty()) {
        let (titles, rest) = run.split_at(run.iter().take_while(|row| filled(row) == 1).count());
        runs.extend(titles.iter().map(|title| vec![title.clone()]));
        // Rows that open with numbers only go on after a gap.
        let goes_on = titles.is_empty()
            && rest.first().is_some_and(|row| row.iter().any(|cell| cell.parse::<f64>().is_ok()));
        match runs.last_mut().filter(|table| goes_on && filled(&table[0]) > 1) {
            Some(table) => table.extend_from_slice(rest),
            None if rest.is_empty() => {}
            None => runs.push(rest.to_vec()),
        }
    }
    runs.iter().map(|run| table(run)).collect()
}
