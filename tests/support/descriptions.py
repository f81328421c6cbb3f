"""What a converted model says of itself."""

import acl
from ge import _library as compiler
from support.harness import ok


def describe(model, **flags):
    """For each output: its dims, and the most elements that it has, or 0."""
    data, options = model.SerializeToString(), compiler.option_array(flags)
    image = compiler.convert_onnx_from_mem(data, len(data), options, len(options))
    desc = acl.mdl.create_desc()
    ok(acl.mdl.get_desc_from_mem(desc, *compiler.get_model_data(image)))
    found = [
        (
            ok(acl.mdl.get_output_dims(desc, i))["dims"],
            acl.mdl.get_output_size_by_index(desc, i)
            // acl.data_type_size(acl.mdl.get_output_data_type(desc, i)),
        )
        for i in range(acl.mdl.get_num_outputs(desc))
    ]
    ok(acl.mdl.destroy_desc(desc))
    compiler.destroy_model(image)
    return found
