"""The forms of PIR's operators. `forms` explains the notation."""

from oarlock.frontends.paddle.pir.forms import forms

# Activations and other functions of one tensor.
forms("abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor log log10 log1p log2 reciprocal round")
forms("rsqrt sign sin sinh sqrt square tan tanh trunc bitwise_not logical_not")
forms("isfinite:isfinite_v2 isinf:isinf_v2 isnan:isnan_v2")
forms("celu elu gelu logit logsigmoid relu relu6 selu sigmoid silu softplus softsign stanh swish tanh_shrink")
forms("hardshrink:hard_shrink hardsigmoid:hard_sigmoid hardswish:hard_swish hardtanh:brelu thresholded_relu")
forms("digamma erfinv gammaln i0 i0e i1 i1e lgamma polygamma")
forms("softmax log_softmax maxout")
forms("rrelu", results="Out Noise")
forms("leaky_relu", negative_slope="alpha")
forms("mish", renamed={"lambda": "threshold"})
forms("softshrink", threshold="lambda")
forms("prelu", "X Alpha")
forms("pow", y="factor")
forms("scale", "X @scale|ScaleTensor")
forms("clip", "X @min|Min @max|Max")
forms("cast", dtype="out_dtype")
forms("increment", value="step")
forms("dropout", "X Seed @dropout_prob", "Out Mask", p="dropout_prob", mode="dropout_implementation")

# Arithmetic.
forms("add:elementwise_add subtract:elementwise_sub multiply:elementwise_mul divide:elementwise_div", "X Y")
forms("maximum:elementwise_max minimum:elementwise_min fmax:elementwise_fmax fmin:elementwise_fmin", "X Y")
forms("floor_divide:elementwise_floordiv remainder:elementwise_mod elementwise_pow", "X Y")
forms("equal not_equal less_than less_equal greater_than greater_equal", "X Y")
forms("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor", "X Y")
forms("bitwise_left_shift bitwise_right_shift copysign gammaincc", "X Y")
forms("nextafter", "x y", "out")
forms("atan2", "X1 X2")
forms("heaviside:elementwise_heaviside trunc_divide equal_all dist swiglu", "X Y")
forms("isclose allclose", "Input Other Rtol Atol")
forms("lerp", "X Y Weight")
forms("where", "Condition X Y")
forms("masked_fill", "X Mask Value")
forms("add_n:sum")
forms("matmul:matmul_v2", "X Y", transpose_x="trans_x", transpose_y="trans_y")
forms("matmul_with_flatten:mul bmm dot", "X Y")
forms("addmm baddbmm", "Input X Y", alpha="Alpha", beta="Beta")
forms("fc", "Input W Bias")
forms("linear_v2", "X W Bias")
forms("mv", "X Vec")
forms("multi_dot")
forms("trace diag_embed", "Input")
forms("kron", "X Y")
forms("cross", "X Y", axis="dim")
forms("bilinear:bilinear_tensor_product", "X Y Weight Bias")
forms("einsum", "Operands", "Out InnerCache XShape")
forms("inverse", "Input", "Output")

# Reductions and orderings.
forms("sum:reduce_sum", "X @dim[]", axis="dim", keepdim="keep_dim", dtype="out_dtype")
forms("max:reduce_max min:reduce_min mean:reduce_mean prod:reduce_prod", "X @dim[]", axis="dim", keepdim="keep_dim")
forms("all:reduce_all any:reduce_any amax:reduce_max amin:reduce_min", axis="dim", keepdim="keep_dim")
forms("frobenius_norm", "X @dim[]")
forms("mean_all:mean p_norm l1_norm squared_l2_norm clip_by_norm logsumexp cumprod logcumsumexp")
forms("norm", results="Out Norm")
forms("cumsum argmax:arg_max argmin:arg_min", "X @axis")
forms("argsort kthvalue", results="Out Indices")
forms("topk:top_k_v2", "X @k|K", "Out Indices")
forms("unique", results="Out Indices Index Counts")
forms("unique_consecutive", results="Out Index Counts")
forms("median nanmedian", results="Out MedianIndex")
forms("mode", results="Out Indices")
forms("cummax cummin", "x", "out indices")
forms("bincount", "X Weights @minlength")
forms("histogram", "X Weight")
forms("renorm")
forms("reduce_as", "X Target")
forms("searchsorted", "SortedSequence Values")
forms("nonzero:where_index", "Condition")

# New tensors, copies and views.
forms("full:fill_constant assign_value full_int_array", "")
forms("full_:fill_constant assign_value_:assign_value", "_", overwrites=0)
forms("full_with_tensor:fill_constant", "@value|ValueTensor @shape[]")
forms("full_like:fill_any_like", "X @value|ValueTensor")
forms("full_batch_size_like:fill_constant_batch_size_like", "Input")
forms("empty", "@shape[]")
forms("empty_like:fill_any_like", fixed={"value": 0.0})
forms("arange range_v2", "Start End Step")
forms("linspace", "Start Stop Num")
forms("logspace", "Start Stop Num Base")
forms("tril_indices triu_indices", "", "out")
forms("fill:fill_any", "X @value|ValueTensor")
forms("eye", "@num_rows @num_columns")
forms("assign share_data memcpy:assign memcpy_d2h:assign")
forms("assign_out_:assign", "X _", overwrites=1)
forms("print", "In")
forms("shape shape64 numel:size", "Input")
forms("is_empty")
forms("reshape:reshape2 legacy_reshape:reshape2", "X @shape[]", "Out XShape")
forms("squeeze:squeeze2 unsqueeze:unsqueeze2", "X @axes[]", "Out XShape")
forms("flatten:flatten_contiguous_range", results="Out XShape")

# Movement and indexing.
forms("transpose:transpose2", perm="axis")
forms("concat", "X @axis|AxisTensor")
forms("split", "X @sections[] @axis|AxisTensor")
forms("split_with_num:split", "X @axis|AxisTensor")
forms("stack unstack", results="Y")
forms("unbind flip meshgrid")
forms("reverse", "X @axis[]")
forms("roll", "X @shifts[]")
forms("slice", "Input @starts[] @ends[]")
forms("strided_slice", "Input @starts[] @ends[] @strides[]")
forms("crop:crop_tensor", "X @shape[] @offsets[]")
forms("set_value", "Input @starts[] @ends[] @steps[]")
forms("set_value_with_tensor:set_value", "Input ValueTensor @starts[] @ends[] @steps[]")
forms("expand:expand_v2", "X @shape[]")
forms("expand_as:expand_as_v2", "X Y")
forms("tile", "X @repeat_times[]")
forms("broadcast_tensors")
forms("repeat_interleave", ignored="output_size", repeats="Repeats", axis="dim")
forms("repeat_interleave_with_tensor_index:repeat_interleave", "X RepeatsTensor", ignored="output_size", axis="dim")
forms("diag:diag_v2")
forms("diagonal", "Input")
forms("fill_diagonal shard_index")
forms("fill_diagonal_tensor", "X Y")
forms("pad", "X @pad_value|ValueTensor")
forms("pad3d", "X @paddings[]|Paddings", pad_value="value")
forms("tril:tril_triu", fixed={"lower": True})
forms("triu:tril_triu", fixed={"lower": False})
forms("gather", "X Index @axis|Axis")
forms("gather_nd index_sample", "X Index")
forms("index_select", "X Index", axis="dim")
forms("take_along_axis", "Input Index", "Result", axis="Axis")
forms("masked_select", "X Mask", "Y")
forms("put_along_axis", "Input Index Value", "Result", axis="Axis", reduce="Reduce", include_self="Include_self")
forms("index_put", "x indices value", "out")
forms("index_add", "X Index AddValue")
forms("scatter", "X Ids Updates")
forms("scatter_nd_add", "X Index Updates")
forms("one_hot:one_hot_v2", "X @depth|depth_tensor")
forms("embedding:lookup_table_v2 embedding_with_scaled_gradient:lookup_table_v2", "Ids W", sparse="is_sparse")
forms("lookup_table_dequant", "W Ids")

# Images.
forms("conv2d depthwise_conv2d conv3d", "Input Filter", "Output")
forms("conv2d_transpose depthwise_conv2d_transpose conv3d_transpose", "Input Filter @output_size[]", "Output")
forms("deformable_conv", "Input Offset Filter Mask", "Output")
forms("fractional_max_pool2d fractional_max_pool3d", results="Out Mask")
forms("pool2d pool3d lp_pool2d", "X @ksize[]", kernel_size="ksize")
forms("max_pool2d_with_index max_pool3d_with_index", results="Out Mask", kernel_size="ksize")
forms(
    "nearest_interp:nearest_interp_v2 linear_interp:linear_interp_v2 bilinear_interp:bilinear_interp_v2 "
    "trilinear_interp:trilinear_interp_v2 bicubic_interp:bicubic_interp_v2 interp_antialias",
    "X OutSize SizeTensor Scale",
    data_format="data_layout",
)
forms("affine_grid", "Theta @output_shape[]|OutputShape", "Output")
forms("grid_sample:grid_sampler", "X Grid", "Output")
forms("pixel_shuffle pixel_unshuffle channel_shuffle shuffle_channel temporal_shift")
forms("unfold fold", results="Y")
forms("unpool", "X Indices @output_size[]", padding="paddings")
forms("unpool3d", "X Indices")
forms("im2sequence", "X Y")
forms("correlation", "Input1 Input2", "Output")

# Normalisation. What batch norm overwrites is its statistics, which inference leaves be.
forms(
    "batch_norm batch_norm_:batch_norm sync_batch_norm_:sync_batch_norm",
    "X Mean Variance Scale Bias",
    "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace",
    data_format="data_layout",
)
forms("layer_norm group_norm", "X Scale Bias", "Y Mean Variance", data_format="data_layout")
forms("instance_norm", "X Scale Bias", "Y SavedMean SavedVariance")
forms("affine_channel", "X Scale Bias")
forms("lrn", results="Out MidOut")

# Whole layers.
forms("spectral_norm", "Weight U V")
forms("add_position_encoding")
forms("cvm", "X CVM", "Y")
forms("label_smooth", "X PriorDist")
forms("multiplex", "X Ids")
forms("segment_pool", "X SegmentIds", "Out SummedIds")
forms("send_u_recv:graph_send_recv", "X Src_index Dst_index @out_size[]|Out_size", "Out Dst_count")

# Losses and metrics.
forms("cross_entropy_with_softmax:softmax_with_cross_entropy", "Logits Label", "Softmax Loss")
forms("nll_loss", "X Label Weight", "Out Total_weight")
forms("bce_loss", "X Label")
forms("sigmoid_cross_entropy_with_logits", "X Label pos_weight")
forms("log_loss", "Predicted Labels", "Loss")
forms("kldiv_loss", "X Target", "Loss")
forms("huber_loss", "X Y", "Out Residual")
forms("hinge_loss", "Logits Labels", "Loss")
forms("identity_loss")
forms("hsigmoid_loss:hierarchical_sigmoid", "X Label W Bias PathTable PathCode", "Out PreOut W_Out")
forms("warpctc", "Logits Label LogitsLength LabelLength", "Loss WarpCTCGrad")
forms("warprnnt", "input label input_lengths label_lengths", "loss warprnntgrad")
forms("yolo_loss:yolov3_loss", "X GTBox GTLabel GTScore", "Loss ObjectnessMask GTMatchMask")
forms("edit_distance", "Hyps Refs HypsLength RefsLength", "SequenceNum Out")
forms("auc", "Predict Label StatPos StatNeg InsTagWeight", "AUC StatPosOut StatNegOut")
forms("accuracy", "Out Indices Label", "Accuracy Correct Total")

# Detection.
forms("prior_box", "Input Image", "Boxes Variances")
forms("anchor_generator", "Input", "Anchors Variances")
forms("box_clip", "Input ImInfo", "Output")
forms("box_coder", "PriorBox PriorBoxVar TargetBox", "OutputBox")
forms("yolo_box", "X ImgSize", "Boxes Scores")
forms("roi_align roi_pool psroi_pool", "X ROIs RoisNum", "Out Argmax")
forms("multiclass_nms3", "BBoxes Scores RoisNum", "Out Index NmsRoisNum")
forms("matrix_nms", "BBoxes Scores", "Out Index RoisNum")
forms("nms", "Boxes", "KeepBoxesIdxs", threshold="iou_threshold")
forms(
    "generate_proposals:generate_proposals_v2",
    "Scores BboxDeltas ImShape Anchors Variances",
    "RpnRois RpnRoiProbs RpnRoisNum",
    pre_nms_top_n="pre_nms_topN",
    post_nms_top_n="post_nms_topN",
)
forms("distribute_fpn_proposals", "FpnRois RoisNum", "MultiFpnRois MultiLevelRoIsNum RestoreIndex")
forms(
    "collect_fpn_proposals",
    "MultiLevelRois MultiLevelScores MultiLevelRoIsNum",
    "FpnRois RoisNum",
    post_nms_topn="post_nms_topN",
)

# Sequences.
forms("rnn", "Input PreState WeightList SequenceLength _", "Out DropoutState State Reserve")
forms("lstm", "Input H0 C0 Weight Bias", "Hidden Cell BatchGate BatchCellPreAct")
forms("gru", "Input H0 Weight Bias", "BatchGate BatchResetHiddenPrev BatchHidden Hidden")
forms("gru_unit", "Input HiddenPrev Weight Bias", "Gate ResetHiddenPrev Hidden")
forms("lod_reset sequence_expand", "X Y")
forms("sequence_softmax")
forms("row_conv", "X Filter")
forms("sequence_pool", results="Out MaxIndex")
forms("sequence_mask", "X @maxlen|MaxLenTensor", "Y")
forms(
    "sequence_conv",
    "X PaddingData Filter",
    context_length="contextLength",
    context_start="contextStart",
    context_stride="contextStride",
    padding_trainable="paddingTrainable",
)
forms("match_matrix_tensor", "X Y W", "Out Tmp")
forms("crf_decoding", "Emission Transition Label Length", "ViterbiPath")
forms("viterbi_decode", "Input Transition Length", "Scores Path")
forms("ctc_align", "Input InputLength", "Output OutputLength")
forms("gather_tree", "Ids Parents")
forms("beam_search", "pre_ids pre_scores ids scores", "selected_ids selected_scores parent_idx")

# Quantisation.
forms("quantize_linear dequantize_linear", "X Scale ZeroPoint InAccum InState", "Y OutState OutAccum OutScale")
forms("fake_quantize_abs_max fake_quantize_dequantize_abs_max", results="Out OutScale")
forms("fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max", results="Out OutScale")
forms(
    "fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max",
    "X InScale InAccum InState",
    "Out OutScale OutState OutAccum",
)
forms("fake_quantize_range_abs_max", "X InScale Iter", "Out OutScale OutScales")
forms("moving_average_abs_max_scale", "X InAccum InState", "Out OutScale OutState OutAccum")
forms("fake_dequantize_max_abs dequantize_abs_max", "X Scale")
forms("fake_channel_wise_dequantize_max_abs", "X Scales")
forms("dequantize_log", "X Dict")

# Tensor arrays and control flow.
forms("array_write_:write_to_array", "_ X I", overwrites=0)
forms("array_read:read_from_array", "X I")
forms("array_length:lod_array_length assign_array:assign")
forms("array_to_tensor:tensor_array_to_tensor", results="Out OutIndex")
forms("array_pop", results="ArrayOut Out", overwrites=0)
forms("slice_array:slice", "Input @starts[] @ends[]", fixed={"axes": (0,)})
forms("slice_array_dense", "X I")
forms("select_input", "Mask X X")
forms("assert", "Cond Data", "")
