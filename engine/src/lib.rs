//! revm for Python. `trustlayer/chain/local/_revm.pyi` documents the interface.
//!
//! This crate runs transactions and holds their state. Blocks, the clock and the history of logs are kept in Python.

mod convert;
mod machine;
mod origin;
mod state;
mod trace;

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use revm::DatabaseRef;
use revm::context::TxEnv;
use revm::primitives::{Bytes, TxKind, hardfork::SpecId};

use crate::convert::{Block, HexAddress, Receipts, Word, account_info};
use crate::machine::{InvalidTransaction, Rules, transact};
use crate::origin::Origin;
use crate::state::State;
use crate::trace::{Branches, Comparisons, Tracer};

/// Sender, recipient or none to deploy, data and value.
type Transaction<'py> = (HexAddress, Option<HexAddress>, Bound<'py, PyBytes>, Word);

#[pyclass(module = "trustlayer.chain.local._revm")]
struct Evm {
    rules: Rules,
    state: State,
    tracer: Option<Tracer>,
    receipts: Arc<Receipts>,
}

#[pymethods]
impl Evm {
    #[new]
    #[pyo3(signature = (hardfork, chain_id, gas_limit, origin=None))]
    fn new(py: Python<'_>, hardfork: &str, chain_id: u64, gas_limit: u32, origin: Option<Py<PyAny>>) -> PyResult<Self> {
        let spec = match hardfork {
            "cancun" => SpecId::CANCUN,
            "prague" => SpecId::PRAGUE,
            "osaka" => SpecId::OSAKA,
            _ => return Err(PyValueError::new_err(format!("there is no hardfork {hardfork:?}"))),
        };
        Ok(Self {
            rules: Rules { spec, chain_id, gas_limit: gas_limit.into(), contracts_may_send: origin.is_some() },
            state: State::new(origin.map(Origin::new)),
            tracer: None,
            receipts: Arc::new(Receipts::new(py)?),
        })
    }

    fn copy(&self) -> Self {
        Self { rules: self.rules, state: self.state.clone(), tracer: None, receipts: self.receipts.clone() }
    }

    fn restore(&mut self, copy: PyRef<'_, Self>) {
        self.state = copy.state.clone();
    }

    fn execute<'py>(
        &mut self,
        transaction: Transaction<'py>,
        number: u64,
        time: u64,
        keep: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (sender, to, data, value) = transaction;
        let tx = TxEnv {
            caller: sender.0,
            kind: to.map_or(TxKind::Create, |to| TxKind::Call(to.0)),
            data: self.calldata(data.as_bytes())?,
            value: value.0,
            ..self.rules.blank_transaction()
        };
        let block = Block { number, time };
        let outcome = transact(self.rules, &mut self.state, block, tx, self.tracer.as_mut())?;
        if keep {
            self.state.commit(outcome.state);
        }
        self.receipts.build(data.py(), &outcome.result, block)
    }

    fn execute_each(
        &mut self,
        transactions: &Bound<'_, PyList>,
        mut number: u64,
        time: u64,
        keep: bool,
        receipts: &Bound<'_, PyList>,
    ) -> PyResult<()> {
        for transaction in transactions {
            transactions.py().check_signals()?;
            receipts.append(self.execute(transaction.extract()?, number, time, keep)?)?;
            number = number.saturating_add(keep.into());
        }
        Ok(())
    }

    fn account<'py>(&self, py: Python<'py>, address: HexAddress) -> PyResult<(Word, u64, Bound<'py, PyBytes>)> {
        let info = self.state.basic_ref(address.0)?.unwrap_or_default();
        Ok((Word(info.balance), info.nonce, PyBytes::new(py, info.code.unwrap_or_default().original_byte_slice())))
    }

    fn set_account(&mut self, address: HexAddress, balance: Word, nonce: u64, code: &[u8]) {
        self.state.set_info(address.0, account_info(balance, nonce, code));
    }

    fn storage(&self, address: HexAddress, slot: Word) -> PyResult<Word> {
        Ok(Word(self.state.storage_ref(address.0, slot.0)?))
    }

    fn start_trace(&mut self) {
        self.tracer = Some(Tracer::default());
    }

    fn end_trace(&mut self) -> (Branches, Comparisons) {
        self.tracer.take().unwrap_or_default().into_rows()
    }
}

impl Evm {
    /// Copies a transaction's data, unless it is so long that copying it could exhaust the memory.
    fn calldata(&self, data: &[u8]) -> PyResult<Bytes> {
        if data.len() as u64 > self.rules.gas_limit {
            return Err(InvalidTransaction::new_err(format!("its {} bytes cost more gas than it has", data.len())));
        }
        Ok(Bytes::copy_from_slice(data))
    }
}

#[pymodule]
mod _revm {
    #[pymodule_export]
    use super::{Evm, InvalidTransaction};
}
