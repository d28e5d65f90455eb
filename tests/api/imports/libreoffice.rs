//! Runs LibreOffice headless, to get files that a real spreadsheet program saved.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use parking_lot::Mutex;
use tempfile::TempDir;

const FILTERS: [(&str, &str); 4] = [
    ("xlsx", "Calc MS Excel 2007 XML"),
    ("xls", "MS Excel 97"),
    ("ods", "calc8"),
    ("csv", "Text - txt - csv (StarCalc)"),
];
/// Commas, double quotes, UTF-8.
const CSV_OPTIONS: &str = "44,34,76";

/// A profile serves one process at a time.
static PROFILE: LazyLock<Mutex<std::path::PathBuf>> = LazyLock::new(|| {
    let profile = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libreoffice");
    fs::remove_dir_all(&profile).ok();
    run_soffice(&profile, "--terminate_after_init");
    Mutex::new(profile)
});

pub struct SavedFiles(TempDir);

impl SavedFiles {
    pub fn read_file(&self, extension: &str) -> Vec<u8> {
        fs::read(self.0.path().join(format!("saved.{extension}"))).unwrap()
    }
}

/// Returns `xlsx` as it is, and as LibreOffice saves it in each workbook format.
pub fn convert_to_all_formats(xlsx: Vec<u8>) -> Vec<(&'static str, Vec<u8>)> {
    let saved = edit_and_save(&xlsx, "xlsx", &[]);
    let converted = ["xlsx", "xls", "ods"].map(|extension| (extension, saved.read_file(extension)));
    [("original", xlsx)].into_iter().chain(converted).collect()
}

/// Opens the file, types each text into its cell of the first sheet, and saves in every format.
pub fn edit_and_save(file: &[u8], extension: &str, typed: &[(&str, &str)]) -> SavedFiles {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(format!("opened.{extension}")), file).unwrap();
    let url = |name: &str| reqwest::Url::from_file_path(directory.path().join(name)).unwrap();
    let filter = |expected: &str| {
        let name = FILTERS.iter().find(|(extension, _)| *extension == expected).unwrap().1;
        let options = if expected == "csv" { CSV_OPTIONS } else { "" };
        format!(
            r#"Array(Setting("FilterName", "{name}"), Setting("FilterOptions", "{options}"), Setting("Hidden", True))"#
        )
    };
    let mut steps = format!(
        "book = StarDesktop.loadComponentFromURL(\"{}\", \"_blank\", 0, {})\n",
        url(&format!("opened.{extension}")),
        filter(extension)
    );
    for (cell, text) in typed {
        steps += &format!("book.Sheets(0).getCellRangeByName(\"{cell}\").FormulaLocal = \"{text}\"\n");
    }
    steps += "book.calculateAll()\n";
    for (extension, _) in FILTERS {
        steps += &format!("book.storeToURL(\"{}\", {})\n", url(&format!("saved.{extension}")), filter(extension));
    }
    let module = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1" script:language="StarBasic">
Function Setting(key, content)
  Dim made As New com.sun.star.beans.PropertyValue
  made.Name = key
  made.Value = content
  Setting = made
End Function
Sub Main
{steps}book.close(True)
End Sub
</script:module>"#
    );
    let profile = PROFILE.lock();
    fs::write(profile.join("user/basic/Standard/Module1.xba"), module).unwrap();
    run_soffice(&profile, "macro:///Standard.Module1.Main");
    SavedFiles(directory)
}

fn run_soffice(profile: &Path, action: &str) {
    let profile = reqwest::Url::from_directory_path(profile).unwrap();
    let output = Command::new("soffice")
        .args(["--headless", "--norestore", &format!("-env:UserInstallation={profile}"), action])
        .env("LC_ALL", "C.UTF-8")
        .output()
        .expect("LibreOffice is missing; scripts/test installs it");
    assert!(output.status.success(), "{output:?}");
}
