//! Values on their way between Python and revm.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyString, PyTuple};
use revm::context::result::{ExecutionResult, Output};
use revm::primitives::{Address, Bytes, U256};
use revm::state::{AccountInfo, Bytecode};

#[derive(Clone, Copy)]
pub struct Block {
    pub number: u64,
    pub time: u64,
}

/// An address as text. Any letter case goes in, and the checksummed form comes out.
pub struct HexAddress(pub Address);

impl FromPyObject<'_, '_> for HexAddress {
    type Error = PyErr;

    fn extract(text: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let parsed = text.extract::<&str>()?.parse();
        parsed.map(Self).map_err(|_| PyValueError::new_err("an address is 0x and 40 hex digits"))
    }
}

impl<'py> IntoPyObject<'py> for HexAddress {
    type Target = PyString;
    type Output = Bound<'py, PyString>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(PyString::new(py, self.0.to_checksum_buffer(None).as_str()))
    }
}

/// An `int` from 0 to 2^256 - 1.
pub struct Word(pub U256);

impl FromPyObject<'_, '_> for Word {
    type Error = PyErr;

    fn extract(number: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(small) = number.extract::<u64>() {
            return Ok(Self(U256::from(small)));
        }
        let bytes = number.cast::<PyInt>()?.call_method1(intern!(number.py(), "to_bytes"), (32,))?;
        Ok(Self(U256::from_be_bytes::<32>(bytes.extract()?)))
    }
}

impl<'py> IntoPyObject<'py> for Word {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match u64::try_from(self.0) {
            Ok(small) => Ok(small.into_pyobject(py)?.into_any()),
            Err(_) => py.get_type::<PyInt>().call_method1(intern!(py, "from_bytes"), (self.0.to_be_bytes::<32>(),)),
        }
    }
}

pub fn account_info(balance: Word, nonce: u64, code: &[u8]) -> AccountInfo {
    let code = Bytes::copy_from_slice(code);
    // Code may begin as a delegation (EIP-7702) does and yet be none, if it is older than the ban on that prefix.
    let code = Bytecode::new_raw_checked(code.clone()).unwrap_or_else(|_| Bytecode::new_legacy(code));
    AccountInfo::new(balance.0, nonce, code.hash_slow(), code)
}

/// Builds the named tuples `Receipt` and `Log` of `trustlayer.chain`. It goes by the order of their fields.
pub struct Receipts {
    receipt: Py<PyAny>,
    log: Py<PyAny>,
    no_hash: Py<PyAny>,
    /// `tuple.__new__`, which makes a named tuple without running any Python.
    new: Py<PyAny>,
}

impl Receipts {
    pub fn new(py: Python<'_>) -> PyResult<Self> {
        let interface = py.import("trustlayer.chain.interface")?;
        Ok(Self {
            receipt: interface.getattr("Receipt")?.unbind(),
            log: interface.getattr("Log")?.unbind(),
            no_hash: interface.getattr("ZERO_HASH")?.unbind(),
            new: py.get_type::<PyTuple>().getattr("__new__")?.unbind(),
        })
    }

    pub fn build<'py>(&self, py: Python<'py>, result: &ExecutionResult, block: Block) -> PyResult<Bound<'py, PyAny>> {
        let (output, logs, created): (&[u8], &[_], _) = match result {
            ExecutionResult::Success { output: Output::Call(output), logs, .. } => (output, logs, None),
            ExecutionResult::Success { output: Output::Create(_, created), logs, .. } => (&[], logs, *created),
            ExecutionResult::Revert { output, .. } => (output, &[], None),
            ExecutionResult::Halt { .. } => (&[], &[], None),
        };
        let new = self.new.bind(py);
        let (number, time) = (block.number.into_pyobject(py)?, block.time.into_pyobject(py)?);
        let logs = logs.iter().map(|log| {
            let topics = PyTuple::new(py, log.topics().iter().map(|topic| PyBytes::new(py, topic.as_slice())))?;
            let data = PyBytes::new(py, &log.data.data);
            new.call1((&self.log, (HexAddress(log.address), topics, data, &number, &time, &self.no_hash, 0)))
        });
        let logs = PyTuple::new(py, logs.collect::<PyResult<Vec<_>>>()?)?;
        let (success, gas, created) = (result.is_success(), result.tx_gas_used(), created.map(HexAddress));
        new.call1((&self.receipt, (success, gas, PyBytes::new(py, output), logs, &number, created, &self.no_hash)))
    }
}
