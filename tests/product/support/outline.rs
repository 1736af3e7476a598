//! Whole GGUF files that hold only a few keys and tensors, for checks that read just the header.

pub struct Outline {
    keys: Vec<Vec<u8>>,
    tensors: Vec<Vec<u8>>,
    data_bytes: u64,
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes()[..], text.as_bytes()].concat()
}

impl Outline {
    pub fn of(architecture: &str) -> Self {
        Self { keys: Vec::new(), tensors: Vec::new(), data_bytes: 0 }
            .with_text("general.architecture", architecture)
    }

    pub fn with_text(self, key: &str, value: &str) -> Self {
        self.with_key(key, 8, &text(value))
    }

    pub fn with_float(self, key: &str, value: f32) -> Self {
        self.with_key(key, 6, &value.to_le_bytes())
    }

    /// The vocabulary is this one token, which also ends a text.
    pub fn with_end_token(self, token: &str) -> Self {
        let list = [&8_u32.to_le_bytes()[..], &1_u64.to_le_bytes(), &text(token)].concat();
        let this = self.with_key("tokenizer.ggml.tokens", 9, &list);
        this.with_key("tokenizer.ggml.eos_token_id", 4, &[0; 4])
    }

    fn with_key(mut self, key: &str, kind: u32, value: &[u8]) -> Self {
        self.keys.push([&text(key)[..], &kind.to_le_bytes(), value].concat());
        self
    }

    /// Each row is eight zeros in float32, which is type 0.
    pub fn with_tensor(mut self, name: &str, rows: u64) -> Self {
        let (rank, shape) = (2_u32.to_le_bytes(), [8, rows].map(u64::to_le_bytes).concat());
        let offset = self.data_bytes.to_le_bytes();
        self.tensors.push([&text(name)[..], &rank, &shape, &[0; 4], &offset].concat());
        self.data_bytes += 32 * rows;
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let counts = [self.tensors.len(), self.keys.len()].map(|n| (n as u64).to_le_bytes());
        let start = b"GGUF\x03\0\0\0".to_vec();
        let mut file = [start, counts.concat(), self.keys.concat(), self.tensors.concat()].concat();
        file.resize(file.len().next_multiple_of(32) + self.data_bytes as usize, 0);
        file
    }
}
