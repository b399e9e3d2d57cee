//! The form that carries a file.

/// Returns the form's content type and its body.
pub fn form(channel: &str, name: &str, data: &[u8]) -> (String, Vec<u8>) {
    let name = name.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "_");
    let boundary = boundary(data);
    // The server wants the channel before the file.
    let head = format!(
        "--{boundary}\r\nContent-Disposition: form-data; name=\"channel_id\"\r\n\r\n{channel}\r\n\
         --{boundary}\r\nContent-Disposition: form-data; name=\"files\"; filename=\"{name}\"\r\n\
         Content-Type: application/octet-stream\r\n\r\n"
    );
    let body = [head.as_bytes(), data, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
    (format!("multipart/form-data; boundary={boundary}"), body)
}

/// A boundary that is not in the data. It is searched for, since a plugin has no random numbers.
fn boundary(data: &[u8]) -> String {
    let mut candidates = (data.len()..).map(|number| format!("copilotd-{number}"));
    candidates.find(|text| !data.windows(text.len()).any(|window| window == text.as_bytes())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_boundary_is_not_in_the_data() {
        assert_eq!(super::boundary(b"--copilotd-13"), "copilotd-14");
    }
}
