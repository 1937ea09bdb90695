//! The chain that a fork starts from. A Python object reads it, and each answer is kept for all copies of the fork.

use std::fmt;
use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use revm::database_interface::DBErrorMarker;
use revm::primitives::{Address, B256, HashMap, U256};
use revm::state::AccountInfo;

use crate::convert::{HexAddress, Word, account_info};

pub struct Origin {
    reader: Py<PyAny>,
    accounts: Memo<Address, AccountInfo>,
    slots: Memo<(Address, U256), U256>,
    hashes: Memo<u64, Option<B256>>,
}

impl Origin {
    pub fn new(reader: Py<PyAny>) -> Self {
        Self { reader, accounts: Memo::new(), slots: Memo::new(), hashes: Memo::new() }
    }

    pub fn account(&self, address: Address) -> Result<AccountInfo, Unread> {
        self.accounts.get(address, |py| {
            let answer = self.reader.call_method1(py, "account", (HexAddress(address),))?;
            let (balance, nonce, code): (Word, u64, Bound<'_, PyBytes>) = answer.extract(py)?;
            Ok(account_info(balance, nonce, code.as_bytes()))
        })
    }

    pub fn storage(&self, address: Address, slot: U256) -> Result<U256, Unread> {
        self.slots.get((address, slot), |py| {
            Ok(self.reader.call_method1(py, "storage", (HexAddress(address), Word(slot)))?.extract::<Word>(py)?.0)
        })
    }

    pub fn block_hash(&self, number: u64) -> Result<Option<B256>, Unread> {
        self.hashes.get(number, |py| {
            let hash: Option<[u8; 32]> = self.reader.call_method1(py, "block_hash", (number,))?.extract(py)?;
            Ok(hash.map(B256::from))
        })
    }
}

struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    /// Returns the kept value, or reads it. No lock is held meanwhile, since Python may then run another thread.
    fn get(&self, key: K, read: impl FnOnce(Python<'_>) -> PyResult<V>) -> Result<V, Unread> {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = kept().get(&key) {
            return Ok(value.clone());
        }
        let value = Python::attach(read).map_err(Unread)?;
        kept().insert(key, value.clone());
        Ok(value)
    }
}

/// The reader's exception, on its way through revm and back to Python.
#[derive(Debug)]
pub struct Unread(PyErr);

impl fmt::Display for Unread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for Unread {}

impl DBErrorMarker for Unread {}

impl From<Unread> for PyErr {
    fn from(unread: Unread) -> Self {
        unread.0
    }
}
